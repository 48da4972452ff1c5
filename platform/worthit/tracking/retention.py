"""Bounds what a stream stores: it registers a version at each call, and may be called every few minutes for years."""

from typing import Any

from worthit.tracking import mlflow_internals
from worthit.tracking.logged_models import erase_model
from worthit.tracking.model_registry import all_pages
from worthit.tracking.store import Store

# On the versions and flow runs that may be deleted, naming the workspace that may. Release 0.1.0's never have it.
RETENTION_TAG = "worthit.thinned_by"
LATEST_VERSIONS, LATEST_RUNS = 5, 100
_PROMOTED_TAG = "worthit.promoted_by"
# Runs are deleted this many at a time.
_SURPLUS_RUNS = 50


def is_kept(version: int, newest: int) -> bool:
    """The latest versions, and about one for each doubling of age."""
    return newest - version < max(LATEST_VERSIONS, 2 * (version & -version))


def thin_stream(store: Store, name: str, newest: int) -> None:
    """Marks a stream's new version as one that may be deleted, and deletes those whose time has come."""
    store.client.set_model_version_tag(name, str(newest), RETENTION_TAG, store.workspace.identity())
    with store.workspace.lock(f"model {name}"):
        for version in expendable_versions(store, name):
            if not is_kept(int(version.version), newest):
                _erase(store, version)


def expendable_versions(store: Store, name: str | None = None) -> list[Any]:
    """Streams' versions, other than those that have an alias or were promoted by command."""
    condition = f"tags.`{RETENTION_TAG}` = '{store.workspace.identity()}'"
    marked = all_pages(store.client.search_model_versions, filter_string=condition)
    marked = [one for one in marked if name in (None, one.name) and one.tags.get(_PROMOTED_TAG) != "command"]
    aliased = {
        (model, str(version))
        for model in {one.name for one in marked}
        for version in store.client.get_registered_model(model).aliases.values()
    }
    return [one for one in marked if (one.name, str(one.version)) not in aliased]


def has_surplus_runs(store: Store, experiment_id: str) -> bool:
    """Whether a stream's flow runs are many enough to be worth pruning."""
    condition, most = f"tags.`{RETENTION_TAG}` = '{store.workspace.identity()}'", LATEST_RUNS + _SURPLUS_RUNS
    return len(store.client.search_runs([experiment_id], condition, max_results=most)) == most


def _erase(store: Store, version: Any) -> None:
    """Files go first: a version that is left without them is found, and erased, the next time."""
    erase_model(store, version.source)
    is_flow = "worthit.flow" in store.client.get_run(version.run_id).data.tags
    store.client.delete_model_version(version.name, version.version)
    if not is_flow and store.is_local:
        mlflow_internals.erase(store.workspace.mlflow_database, "runs", [version.run_id])
    elif not is_flow:
        store.client.delete_run(version.run_id)
