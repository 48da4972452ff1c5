"""Measures and records a learning curve, of tables, ratings, images or anything else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from worthit import analysis, experiments
from worthit.findings import Finding
from worthit.reporting import Report, Table
from worthit_flows import path
from worthit_flows.runtime import FlowResult, current, describe, map_trials, task


class Subset(NamedTuple):
    """What one trial trains on. The subsets of one repeat should be nested and share their validation rows."""

    rows: int
    repeat: int

    def __str__(self) -> str:
        return f"{self.rows:,} rows, repeat {self.repeat + 1}"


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
        return f"{answer[self.verdict]}; {self.dominant} dominates."

    def table(self) -> Table:
        columns = [self.unit, "", "train loss", "validation loss", "90% from", "to", "price"]
        rows: list[list[object]] = [
            [point.rows, "measured", point.train_loss, point.validation_loss, "", "", ""]
            for point in self.points
        ]
        rows += [[f.rows, "forecast", "", f.loss, f.low, f.high, f.price] for f in self.forecast]
        width = len(columns) - (self.forecast[0].price is None)
        return Table(columns[:width], [row[:width] for row in rows], best=len(self.points) - 1)


def train_on_all(
    learning: "experiments.LearningTask", trial: "experiments.Trial", seed: int, keep_model: bool
) -> "tuple[experiments.Estimate | None, experiments.TrialResult]":
    """The trial on all the training rows. If it does not converge, the curve is the optimizer's and not the data's."""
    session = current()
    selection = path.select(learning, [trial], seed=seed, keep_model=keep_model)
    if selection.chosen is None:
        raise experiments.failure_of(selection.ranking)
    session.findings = [
        finding for finding in session.findings if finding.code not in ("converged", "overfitting")
    ]
    assert selection.chosen.result
    return selection.ranking.estimate(selection.chosen), selection.chosen.result


def measure_curve(
    trial: Any, sizes: Sequence[int], repeats: int, *shared: Any
) -> list["analysis.Measurement"]:
    """Maps the task `trial(subset, *shared) -> (train loss, validation loss)` over every size and repeat.

    A subset that fails is left out, with a finding. If the whole of the data fails, so does the flow.
    """
    subsets = [Subset(rows, repeat) for rows in sorted(sizes, reverse=True) for repeat in range(repeats)]
    measurements, failures = [], {}
    for subset, outcome in map_trials(trial, subsets, *shared):
        if not isinstance(outcome, Exception):
            measurements.append(analysis.Measurement(*subset, *outcome))
        elif subset == subsets[0]:
            raise outcome
        else:
            failures[subset] = outcome
    if failures:
        largest = max(failures)
        message = (
            f"{len(failures)} of {len(subsets)} subsets could not be trained and are left out. The largest "
            f"({largest}): {describe(failures[largest])}"
        )
        current().note([Finding("subsets-failed", message, evidence={"failed": len(failures)})])
    return sorted(measurements, key=lambda measurement: (measurement.rows, measurement.repeat))


@task
def record_curve(
    title: str,
    measurements: Sequence["analysis.Measurement"],
    question: "analysis.Question | None" = None,
    *,
    rows: int | None = None,
    baseline_loss: float | None = None,
    unit: str = "rows",
    loss_name: str = "loss",
    level: "analysis.Level | None" = None,
    sampled: bool = True,
) -> CurveResult:
    """Forecasts the curve, logs it to MLflow with rows as the step, and writes the report."""
    curve = analysis.assess_curve(
        measurements,
        question,
        rows=rows,
        baseline_loss=baseline_loss,
        unit=unit,
        level=level,
        sampled=sampled,
    )
    result = CurveResult(
        verdict=curve.verdict,
        dominant=curve.dominant,
        rows=curve.rows,
        points=curve.points,
        forecast=curve.forecast,
        wanted=curve.wanted,
        unit=unit,
    )
    session = current()
    session.findings[:0] = curve.findings
    session.run.log(
        curves=_curves(curve),
        metrics={"baseline/loss": baseline_loss, "rows_needed": curve.wanted.rows if curve.wanted else None},
        tags={"worthit.verdict": curve.verdict, "worthit.dominant": curve.dominant},
    )
    session.run.log_json("measurements.json", measurements)

    report = Report(title, result.summary())
    report.add_figure("learning-curve", analysis.learning_curve_figure(curve, loss_name))
    report.add_findings(session.findings)
    report.add_table("Measured and forecast", result.table(), f"The loss is {loss_name}; lower is better.")
    session.publish(report)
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
