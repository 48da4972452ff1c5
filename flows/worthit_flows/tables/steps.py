"""The steps of `train` and `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from worthit import data, registry, tables
from worthit.data import Dataset
from worthit.findings import Finding
from worthit.tables import Settings, SweepFolder, TableModel, Trial, TrialResult
from worthit_flows.ranking import Ranking
from worthit_flows.runtime import current, map_trials, progress, task
from worthit_flows.tables.reports import comparison_of, report_of
from worthit_flows.tables.results import Comparison


@dataclass(frozen=True)
class TableOptions:
    """What to read, and how to split it."""

    data: Any
    target: str | int
    drop: Sequence[str]
    validation: Any
    task: str | None
    weight: str | None
    read: Any
    seed: int
    class_weight: Any = None


@task
def read_data(table: TableOptions, cluster: Any) -> Dataset:
    """Reads and splits the table, and fits the features on its training rows."""
    with progress("Reading the data"):
        dataset = data.load_dataset(**vars(table), map=cluster.map if cluster else map)
    current().note(dataset.findings)
    current().run.log_dataset(dataset.name, dataset.fingerprint)
    return dataset


def record_inputs(dataset: Dataset, trials: list[Trial], settings: Settings) -> str:
    """Returns the key of the sweep's data, options and code."""
    plugins = {type(plugin): plugin for trial in trials for plugin in trial.plugins}
    executor = [] if settings.executor is None else [registry.create("executor", settings.executor)]
    estimators = sorted({tables.estimator_code(trial.model) for trial in trials if not trial.plugins})
    return current().inputs([dataset.fingerprint], [*plugins.values(), *executor], " ".join(estimators))


def run_trials(trials: list[Trial], dataset: Dataset, settings: Settings, folder: SweepFolder) -> Ranking:
    """Runs the trials that an interrupted sweep has not finished, and records them all."""
    session = current()
    shared: dict[str, object] = {
        "seed": settings.seed,
        "epochs": settings.epochs,
        "target": dataset.target.name,
        "data": dataset.name,
    }
    tags: dict[str, object] = {
        "worthit.data": dataset.fingerprint,
        "prefect.flow_run_id": session.flow_run_id,
    }
    ranking = Ranking(session.run, shared, tags)
    finished = folder.finished(trials)
    for trial, result in sorted(finished.items(), key=lambda pair: pair[1].predictor is None):
        ranking.add(trial, result)
    if finished:
        message = (
            f"{len(finished):,} of {len(trials):,} trials were taken from an interrupted run of this sweep."
        )
        session.note([Finding("resumed", message, evidence={"trials": len(finished)})])
    missing = [trial for trial in trials if trial not in finished]
    for trial, outcome in map_trials(
        run_trial, missing, dataset, settings, folder, label=lambda one: one.name
    ):
        entry = ranking.add(trial, outcome)
        if entry.result and len(ranking.entries) < len(trials):
            folder.keep(trial, entry.result)
    session.note(ranking.findings())
    return ranking


@task
def run_trial(trial: Trial, dataset: Dataset, settings: Settings, folder: SweepFolder) -> TrialResult:
    """Trains one model with one optimizer, and judges how it went."""
    with progress(trial.name, 1 if trial.plugins else None) as bar:
        return tables.run_trial(trial, dataset, settings, folder.checkpoint(trial), bar.update)


@task
def register_best(ranking: Ranking, dataset: Dataset) -> TableModel | None:
    """Stores the best trial's model. Under a name, it then challenges the champion."""
    session, best = current(), ranking.best
    if not (best and best.result and best.result.predictor):
        return None
    model = tables.model_of(best.result.predictor, dataset)

    def challenge(champion: TableModel | None) -> Any:
        if champion:
            session.note(data.compare_profiles(champion.origin["profile"], dataset.profile))
        return tables.contest(model, champion, dataset)

    with progress("Storing the model"):
        session.register(model, challenge, best.run)
    session.run.log(
        metrics=best.result.metrics,
        tags={"worthit.best": best.run.id, "worthit.verdict": best.result.verdict},
    )
    return model


@task
def report(ranking: Ranking, dataset: Dataset, model: TableModel | None) -> Comparison:
    """Draws the plots and writes the report. If no trial succeeded, the flow fails after that."""
    session = current()
    comparison = comparison_of(ranking, dataset, model)
    session.run.log(
        metrics={"baseline_loss": comparison.baseline_loss},
        params={f"rows.{side}": count for side, count in comparison.rows.items()},
    )
    if comparison.coefficients and ranking.best:
        ranking.best.run.log_json("coefficients.json", comparison.coefficients)
    with progress("Writing the report"):
        session.publish(report_of(comparison, ranking, dataset, session.findings))
    if model is None:
        raise ranking.failure()
    return comparison
