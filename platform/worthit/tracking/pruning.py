"""Deletes old runs for good. A flow run that holds any version of a registered model is always kept."""

import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mlflow.entities import ViewType
from mlflow.utils.file_utils import local_file_uri_to_path

from worthit.tracking import local_store
from worthit.tracking.history import RunSummary
from worthit.tracking.model_registry import all_pages
from worthit.tracking.store import Store


@dataclass(frozen=True)
class Doomed:
    """A flow's parent run, with the trials under it and the files that are theirs."""

    run: RunSummary
    trial_ids: list[str]
    paths: list[Path]

    @property
    def size(self) -> int:
        files = [file for path in self.paths for file in [path, *path.rglob("*")] if file.is_file()]
        return sum(file.stat().st_size for file in files)


def plan_pruning(store: Store, older_than: timedelta, keep: int, name: str | None = None) -> list[Doomed]:
    """The runs older than this, other than the newest `keep` of each experiment. Nothing is changed."""
    experiments = store.experiment_ids(name)
    if not experiments:
        return []
    everything = all_pages(store.client.search_runs, experiment_ids=experiments, run_view_type=ViewType.ALL)
    registered = {version.run_id for version in all_pages(store.client.search_model_versions)}
    families: dict[str, list] = {}
    for run in everything:
        families.setdefault(run.data.tags.get("mlflow.parentRunId", run.info.run_id), []).append(run)
    cutoff, newer, doomed = datetime.now(UTC) - older_than, Counter[str](), []
    for parent in (RunSummary.of(run) for run in everything if "worthit.flow" in run.data.tags):
        newer[parent.experiment_id] += 1
        family = families[parent.run_id]
        ids = [run.info.run_id for run in family]
        is_old = newer[parent.experiment_id] > keep and parent.started < cutoff
        if is_old and parent.status != "RUNNING" and registered.isdisjoint(ids):
            paths = [store.workspace.root / "reports" / f"{parent.run_id}.html"]
            ours = f"{local_store.artifact_root(store.workspace)}/"
            folders = [run.info.artifact_uri for run in family if run.info.artifact_uri.startswith(ours)]
            paths += [Path(local_file_uri_to_path(folder)).parent for folder in folders]
            doomed.append(Doomed(parent, [run_id for run_id in ids if run_id != parent.run_id], paths))
    return doomed


def prune(store: Store, doomed: list[Doomed]) -> None:
    """Carries out a plan. A team's server only marks the runs as deleted, and frees them in its own `mlflow gc`."""
    for entry in doomed:
        # Files go first, so that a pruning that is interrupted can be finished.
        for path in entry.paths:
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)
        if not store.is_local:
            for run_id in [*entry.trial_ids, entry.run.run_id]:
                store.client.delete_run(run_id)
    if store.is_local:
        ids = [run_id for entry in doomed for run_id in [*entry.trial_ids, entry.run.run_id]]
        local_store.erase_runs(store.workspace, ids)
