"""Deletes old runs for good. A flow run that holds a registered version is kept, unless that is a stream's old one."""

import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mlflow.entities import Run as MlflowRun
from mlflow.entities import ViewType

from worthit.tracking import local_store, views
from worthit.tracking.history import WORKSPACE_TAG, RunSummary
from worthit.tracking.logged_models import erase_model, folder_in_workspace
from worthit.tracking.model_registry import all_pages
from worthit.tracking.retention import LATEST_RUNS, RETENTION_TAG, expendable_versions, has_surplus_runs
from worthit.tracking.store import Store


@dataclass(frozen=True)
class Expired:
    """A flow's parent run, with the trials under it, and the files and the models' locations that are theirs."""

    run: RunSummary
    trial_ids: list[str]
    paths: list[Path]
    models: list[str]
    # The names and numbers of the versions that go with it.
    versions: list[tuple[str, str]]

    @property
    def size(self) -> int:
        files = [file for path in self.paths for file in [path, *path.rglob("*")] if file.is_file()]
        # A file with several links stays.
        return sum(stat.st_size for stat in map(Path.stat, files) if stat.st_nlink == 1)


def plan_pruning(store: Store, older_than: timedelta, keep: int, name: str | None = None) -> list[Expired]:
    """This workspace's runs older than this, other than its newest `keep` of each experiment. Nothing is changed."""
    experiments = store.experiment_ids(name)
    if not experiments:
        return []
    # What was deleted in the workspace's database still takes room there. In a team's, it is not ours to free.
    view = ViewType.ALL if store.is_local else ViewType.ACTIVE_ONLY
    everything = all_pages(store.client.search_runs, experiment_ids=experiments, run_view_type=view)
    models = defaultdict(list)
    for model in all_pages(store.client.search_logged_models, experiment_ids=experiments):
        models[model.source_run_id].append(model.artifact_location)
    expendable = {(one.name, one.version): one.run_id for one in expendable_versions(store)}
    versions = all_pages(store.client.search_model_versions)
    registered = {one.run_id for one in versions if (one.name, one.version) not in expendable}
    families: dict[str, list] = {}
    for run in everything:
        families.setdefault(run.data.tags.get("mlflow.parentRunId", run.info.run_id), []).append(run)
    cutoff, newer, expired = datetime.now(UTC) - older_than, Counter[str](), []
    identity = store.workspace.identity()
    for run in (
        run for run in everything if "worthit.flow" in run.data.tags and _is_ours(store, identity, run)
    ):
        parent, is_active = RunSummary.of(run), run.info.lifecycle_stage == "active"
        newer[parent.experiment_id] += is_active
        ids = [one.info.run_id for one in families[parent.run_id]]
        is_spared = parent.started >= cutoff or (is_active and newer[parent.experiment_id] <= keep)
        if not is_spared and parent.status != "RUNNING" and registered.isdisjoint(ids):
            stored = [location for run_id in ids for location in models[run_id]]
            locations = [*(one.info.artifact_uri for one in families[parent.run_id]), *stored]
            folders = filter(None, (folder_in_workspace(store, location) for location in locations))
            tables = _report(store, run).parent.glob(f"{parent.run_id}.[!h]*")
            paths = [_report(store, run), *tables, *(folder.parent for folder in folders)]
            going = [version for version, run_id in expendable.items() if run_id in ids]
            expired.append(
                Expired(parent, [one for one in ids if one != parent.run_id], paths, stored, going)
            )
    return expired


def plan_thinning(store: Store, name: str) -> list[Expired]:
    """A stream's runs that are neither among its latest nor hold a version."""
    if not has_surplus_runs(store, store.experiment_id(name)):
        return []
    plan = [entry for entry in plan_pruning(store, timedelta(0), LATEST_RUNS, name) if not entry.versions]
    return [entry for entry in plan if RETENTION_TAG in store.client.get_run(entry.run.run_id).data.tags]


def prune(store: Store, expired: list[Expired]) -> None:
    """Carries out a plan. A team's server only marks the runs as deleted, and frees them in its own `mlflow gc`."""
    for entry in expired:
        for version in entry.versions:
            store.client.delete_model_version(*version)
        # Files go first, so that a pruning that is interrupted can be finished.
        for path in entry.paths:
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
        for location in entry.models:
            erase_model(store, location)
        if not store.is_local:
            for run_id in [*entry.trial_ids, entry.run.run_id]:
                store.client.delete_run(run_id)
    ids = [run_id for entry in expired for run_id in [*entry.trial_ids, entry.run.run_id]]
    for experiment_id in {entry.run.experiment_id for entry in expired}:
        views.forget(store, experiment_id, set(ids))
    if store.is_local:
        local_store.erase_runs(store.workspace, ids)


def _is_ours(store: Store, identity: str, run: MlflowRun) -> bool:
    """Release 0.1.0 did not tag its runs, which are known by what they left in the workspace."""
    owner = run.data.tags.get(WORKSPACE_TAG)
    if owner == identity or _report(store, run).exists():
        return True
    return owner is None and (store.is_local or bool(folder_in_workspace(store, run.info.artifact_uri)))


def _report(store: Store, run: MlflowRun) -> Path:
    return store.workspace.root / "reports" / f"{run.info.run_id}.html"
