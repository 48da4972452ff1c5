"""Measures and records a learning curve, of tables, ratings, images or anything else."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from worthit import analysis, experiments
from worthit.experiments import LearningTask, Trial, TrialContext, TrialResult
from worthit.findings import Finding
from worthit.reporting import Table, rounded
from worthit.training import History
from worthit_flows.path.reports import reporting
from worthit_flows.path.selection import Selection, select
from worthit_flows.path.trials import TrialRunner
from worthit_flows.runtime import FlowResult, current, task

# From a number of rows and a repeat to the training and the validation loss. The subsets of one repeat should be
# nested and share their validation rows.
SubsetLosses = Callable[[int, int], tuple[float, float]]


@dataclass(eq=False)
class _Subsets(LearningTask):
    """Each trial trains the same setup, on the rows and repeat that `subsets` has for it."""

    losses: SubsetLosses
    subsets: Mapping[Trial, tuple[int, int]]
    metric = experiments.LoggedMetric("validation_loss")

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        started = time.perf_counter()
        train, validation = self.losses(*self.subsets[trial])
        metrics = {
            "train_loss": train,
            "validation_loss": validation,
            "seconds": time.perf_counter() - started,
        }
        return TrialResult(History(), "converged", (), metrics)


@dataclass(kw_only=True)
class CurveResult(FlowResult):
    """Whether more data is worth it. `rows` counts those that the final model learns from."""

    verdict: str
    dominant: str
    rows: int
    points: list["analysis.CurvePoint"]
    forecast: list["analysis.Forecast"]
    wanted: "analysis.Need | None"
    unit: str
    split: dict[str, Any] | None = None
    estimate: "experiments.Estimate | None" = None

    def summary(self) -> str:
        answer = {
            "more-data-helps": "More data helps",
            "more-data-wont-help": "More data will not help",
            "cannot-tell": "Cannot tell whether more data helps",
        }
        now, far = self.points[-1], self.forecast[-1]
        return (
            f"{answer[self.verdict]}; {self.dominant} dominates. The validation loss is {rounded(now.validation_loss)} "
            f"with {now.rows:,} {self.unit}, and should be {rounded(far.loss)} with {far.rows:,}."
        )

    def table(self) -> Table:
        columns = [self.unit, "", "train loss", "validation loss", "90% from", "to", "price"]
        rows: list[list[object]] = [
            [point.rows, "measured", point.train_loss, point.validation_loss, "", "", ""]
            for point in self.points
        ]
        rows += [[f.rows, "forecast", "", f.loss, f.low, f.high, f.price] for f in self.forecast]
        width = len(columns) - (self.forecast[0].price is None)
        return Table(columns[:width], [row[:width] for row in rows], best=len(self.points) - 1)


def train_on_all(learning: LearningTask, trial: Trial, seed: int, keep_model: bool) -> Selection:
    """The trial on all the training rows. If it does not converge, the curve is the optimizer's and not the data's."""
    session, selection = current(), select(learning, [trial], seed=seed, keep_model=keep_model)
    if selection.chosen is None:
        raise experiments.failure_of(selection.ranking)
    session.findings = [one for one in session.findings if one.code not in ("converged", "overfitting")]
    return selection


def measure_curve(
    losses: SubsetLosses, sizes: Sequence[int], repeats: int, key: str
) -> "list[analysis.Measurement]":
    """Runs a trial for every size and repeat. An interrupted run with the same `key` of inputs goes on.

    A subset that fails is left out, with a finding. If the whole of the data fails, so does the flow.
    """
    session = current()
    subsets = {
        Trial.of(f"{rows:,} rows, repeat {repeat + 1}"): (rows, repeat)
        for rows in sorted(sizes, reverse=True)
        for repeat in range(repeats)
    }
    with experiments.SweepFolder.claimed(session.workspace, f"{key}-subsets") as folder:
        runner = TrialRunner(_Subsets(losses, subsets), folder, [0], None, is_recorded=False)
        runner.run(list(subsets))
    entries = sorted(runner.ranking.added, key=lambda entry: subsets[entry.trial])
    if error := entries[-repeats].error:
        raise error
    session.note(runner.agenda.findings)
    if failed := [entry for entry in entries if entry.error]:
        message = (
            f"{len(failed)} of {len(subsets)} subsets could not be trained and are left out. The largest "
            f"({failed[-1].trial.name}): {experiments.cause_of(failed[-1])}"
        )
        session.note([Finding("subsets-failed", message, evidence={"failed": len(failed)})])
    measured = {entry.trial: entry.result.metrics for entry in entries if entry.result}
    return [
        analysis.Measurement(*subsets[trial], metrics["train_loss"], metrics["validation_loss"])
        for trial, metrics in measured.items()
    ]


@task
def record_curve(
    title: str,
    loss_name: str,
    measurements: Sequence["analysis.Measurement"],
    question: "analysis.Question",
    selection: Selection | None = None,
    **facts: Any,
) -> CurveResult:
    """Forecasts the curve, logs it to MLflow with rows as the step, and writes the report.

    `selection` is from `train_on_all`, and the `facts` are those that `analysis.assess_curve` takes.
    """
    curve, session = analysis.assess_curve(measurements, question, **facts), current()
    shown = ("verdict", "dominant", "rows", "points", "forecast", "wanted", "unit")
    result = CurveResult(**{key: getattr(curve, key) for key in shown})
    if selection and selection.chosen and (split := selection.learning.split):
        result.split, result.estimate = split.to_json(), selection.ranking.estimate(selection.chosen)
    session.findings[:0] = curve.findings
    session.run.log(
        curves=_curves(curve),
        metrics={
            "baseline/loss": curve.baseline_loss,
            "rows_needed": curve.wanted.rows if curve.wanted else None,
        },
        tags={"worthit.verdict": curve.verdict, "worthit.dominant": curve.dominant},
    )
    session.run.log_json("measurements.json", measurements)
    with reporting(
        title, result, "Measured and forecast", f"The loss is {loss_name}; lower is better."
    ) as page:
        page.add_figure("learning-curve", analysis.learning_curve_figure(curve, loss_name))
    return result


def _curves(curve: "analysis.Assessment") -> dict[str, tuple[list[int], list[float]]]:
    def along(points: Sequence[Any], field: str) -> tuple[list[int], list[float]]:
        return [point.rows for point in points], [getattr(point, field) for point in points]

    measured = {
        f"{side}/{measure}": along(curve.points, f"{side}_{measure}")
        for side in ("train", "validation")
        for measure in ("loss", "spread")
    }
    return measured | {f"forecast/{field}": along(curve.forecast, field) for field in ("loss", "low", "high")}
