"""`evaluate`: a registered model on newly labelled rows, beside what it promised."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from worthit import experiments, tracking
from worthit.errors import InputError
from worthit.experiments import Estimate
from worthit.reporting import Table
from worthit_flows import path
from worthit_flows.batch_prediction import choose_version
from worthit_flows.options import EvaluateOptions, flow_for
from worthit_flows.runtime import FlowResult, current, progress, task

# For each kind of model, the function that predicts labelled data. What it predicts may depend on the metric.
_PREDICTORS = {
    "table": "worthit.tables:predict_labelled",
    "recommender": "worthit.recommending:predict_labelled",
}
_OTHER_COMMANDS = {
    "ocr": "Use worthit ocr evaluate.",
    "online": "It scores every event before it learns from it: use worthit online.",
}


@dataclass(kw_only=True)
class Evaluated(FlowResult):
    """`model` is the version, as NAME/VERSION. `promised` is its estimate at registration, if it had one."""

    model: str
    rows: int
    estimate: Estimate
    promised: Estimate | None

    def summary(self) -> str:
        told = f"{self.model} has {self.estimate.metric} {self.estimate} on {self.rows:,} rows"
        if self.promised is None or self.promised.metric != self.estimate.metric:
            return f"{told}. It made no promise in that metric."
        short = any(finding.code == "shortfall" for finding in self.findings)
        return f"{told}, which {'falls short of' if short else 'keeps'} its promise of {self.promised}."

    def table(self) -> Table:
        sides = {"promised": self.promised, "on these rows": self.estimate}
        rows = [[side, one.metric, one.value, one.low, one.high] for side, one in sides.items() if one]
        return Table(["", "metric", "score", "90% from", "to"], rows, len(rows) - 1)


@flow_for(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Evaluated:
    """Scores a registered model on rows that have been labelled since, by default in the metric of its promise."""
    result = score_rows(choose_version(options.model), options.data, options.metric, options.read)
    metrics = path.metrics_of(result.estimate) | path.metrics_of(result.promised, "promised")
    tags = {"worthit.model": result.model, "worthit.metric": result.estimate.metric}
    current().run.log(metrics=metrics | {"rows": result.rows}, tags=tags)
    with path.reporting(f"{result.model} on newly labelled rows", result, "Promised and found"):
        return result


@task
def score_rows(version: str, data: Any, metric: Any, read: Any) -> Evaluated:
    """Predicts the rows, and scores those that the model has not learned from."""
    models = tracking.open_registry(version)
    model, reference = models.load(version), models.reference(version)
    if model.kind not in _PREDICTORS:
        raise InputError(
            f"{version} is a model of kind {model.kind!r}. {_OTHER_COMMANDS.get(model.kind, '')}"
        )
    promised = reference.promised if reference else _recorded(models.metrics(version))
    wanted = metric or (promised and promised.metric)
    with progress("Scoring the rows"):
        labelled = pkgutil.resolve_name(_PREDICTORS[model.kind])(model, data, read, reference, wanted)
    path.note_sources(labelled)
    rows = labelled.rows
    chosen = experiments.choose_metric(wanted, labelled.task, rows.truth, rows.classes)
    found, count, findings = experiments.evaluate(chosen, labelled, reference, promised)
    return Evaluated(model=version, rows=count, estimate=found, promised=promised, findings=findings)


def _recorded(metrics: dict[str, float]) -> Estimate | None:
    """The promise of a version that was stored without a reference: its run's validation score."""
    if "validation_loss" not in metrics:
        return Estimate("ndcg", metrics["ndcg"]) if "ndcg" in metrics else None
    return (
        Estimate("rmse", metrics["rmse"])
        if "rmse" in metrics
        else Estimate("log-loss", metrics["validation_loss"])
    )
