"""Reads the runs of past flows."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException

from worthit.tracking.model_registry import all_pages
from worthit.tracking.run import Run, Status, as_text
from worthit.tracking.store import Store

# Only the parent run of a flow has a `worthit.flow` tag.
FLOW_RUNS = "tags.`worthit.flow` != ''"
WORKSPACE_TAG = "worthit.workspace"
RESULT_FILE = "result.json"
# The first of these metrics that a run has is its score. The estimate is of the metric that the run names.
_SCORES = {
    "estimate/value": "",
    "ceiling/baseline": "score",
    "validation_loss": "validation loss",
    "validation/loss": "validation loss",
}


@dataclass(frozen=True)
class RunSummary:
    """The parent run of one flow."""

    run_id: str
    experiment_id: str
    flow: str
    name: str | None
    status: str
    started: datetime
    seconds: float | None
    outcome: str
    flow_run_id: str | None
    metrics: dict[str, float]
    # The score by which the run is known, and what came of the version that it registered.
    metric: str = field(default="", repr=False)
    score: float | None = field(default=None, repr=False)
    version: str | None = field(default=None, repr=False)
    promoted: bool | None = field(default=None, repr=False)
    decision: str = field(default="", repr=False)
    run_name: str = field(default="", repr=False)

    @classmethod
    def of(cls, run: MlflowRun) -> "RunSummary":
        info, tags = run.info, run.data.tags
        key = next((key for key in _SCORES if key in run.data.metrics), "")
        return cls(
            info.run_id,
            info.experiment_id,
            tags["worthit.flow"],
            tags.get("worthit.name"),
            info.status,
            datetime.fromtimestamp(info.start_time / 1000, UTC),
            (info.end_time - info.start_time) / 1000 if info.end_time else None,
            tags.get("worthit.error") or tags.get("worthit.outcome", ""),
            tags.get("prefect.flow_run_id"),
            run.data.metrics,
            _SCORES.get(key) or tags.get("worthit.metric", "score"),
            run.data.metrics.get(key),
            tags.get("worthit.version"),
            {"True": True, "False": False}.get(tags.get("worthit.promoted", "")),
            tags.get("worthit.decision", ""),
            info.run_name,
        )


def latest_runs(
    store: Store, limit: int = 20, name: str | None = None, finished: bool = False
) -> list[RunSummary]:
    """The newest flow runs first."""
    condition = FLOW_RUNS + (" and attributes.status = 'FINISHED'" if finished else "")
    experiments = store.experiment_ids(name)
    if not experiments:
        return []
    return [RunSummary.of(run) for run in store.client.search_runs(experiments, condition, max_results=limit)]


def latest_answers(store: Store, limit: int, ignored: str) -> list[tuple[RunSummary, list[RunSummary]]]:
    """Each experiment's last run, and its latest that finished with another outcome than `ignored`; newest first."""
    answered = f"{FLOW_RUNS} and attributes.status = 'FINISHED' and tags.`worthit.outcome` != '{ignored}'"
    found = []
    for experiment in store.experiment_ids():
        for last in store.client.search_runs([experiment], FLOW_RUNS, max_results=1):
            answers = store.client.search_runs([experiment], answered, max_results=limit)
            found.append((RunSummary.of(last), list(map(RunSummary.of, answers))))
    return sorted(found, key=lambda pair: pair[0].started, reverse=True)


def changed_options(store: Store, experiment_id: str, flow: str, options: Mapping[str, object]) -> set[str]:
    """Those that differ from the experiment's last run of this flow."""
    last = store.client.search_runs([experiment_id], f"tags.`worthit.flow` = '{flow}'", max_results=1)
    return {key for key, value in options.items() if last and last[0].data.params.get(key) != as_text(value)}


def latest_result(run: Run, flow: str, inputs_key: str) -> dict[str, Any] | None:
    """The result of the experiment's last finished run of this flow, if that had these same inputs."""
    condition = f"tags.`worthit.flow` = '{flow}' and attributes.status = 'FINISHED'"
    last = run.store.client.search_runs([run.experiment_id], condition, max_results=1)
    if not last or last[0].data.tags.get("worthit.inputs") != inputs_key:
        return None
    with tempfile.TemporaryDirectory() as folder:
        try:
            file = run.store.client.download_artifacts(last[0].info.run_id, RESULT_FILE, folder)
        except (MlflowException, OSError):
            return None
        return json.loads(Path(file).read_text(encoding="utf-8"))


def children(store: Store, experiment_id: str, run_id: str, condition: str = "") -> list[MlflowRun]:
    condition = f"tags.`mlflow.parentRunId` = '{run_id}'" + (f" and {condition}" if condition else "")
    return all_pages(store.client.search_runs, experiment_ids=[experiment_id], filter_string=condition)


def end_with_children(run: Run, status: Status) -> None:
    """Ends a run, and those under it that were left running."""
    for child in children(run.store, run.experiment_id, run.id, "attributes.status = 'RUNNING'"):
        run.store.client.set_terminated(child.info.run_id, status)
    run.end(status)


def mark_dead(store: Store, attempt: str, reason: str) -> str | None:
    """Ends the run that a dead process left running, and returns its id."""
    experiments = store.experiment_ids()
    condition = f"tags.`worthit.attempt` = '{attempt}' and attributes.status = 'RUNNING'"
    for found in store.client.search_runs(experiments, condition) if experiments else ():
        run = Run(store, found.info.run_id, found.info.experiment_id)
        run.log(tags={"worthit.error": reason})
        end_with_children(run, "KILLED")
        return run.id
    return None
