"""What every flow that ranks trials returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from worthit.findings import Finding
from worthit.reporting import Table, rounded
from worthit_flows.runtime import FlowResult

if TYPE_CHECKING:
    from worthit.experiments import Estimate


@dataclass(frozen=True)
class TrialRun:
    """One trial, as MLflow has it. One that failed has an `error`, and neither it nor a stopped one a verdict."""

    run_id: str
    name: str
    status: str
    verdict: str | None = None
    estimate: Estimate | None = None
    tied: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    error: str | None = None


@dataclass(kw_only=True)
class Ranked(FlowResult):
    """`runs` are ranked by `metric`, and `best` is the id of the one whose model is kept. `baseline` is its score."""

    best: str | None
    runs: list[TrialRun]
    metric: str
    split: dict[str, Any] | None = None
    baseline: float | None = None
    metric_title: str = field(default="", repr=False)
    # How the trials were scored, as in "5 folds, split at random".
    scoring: str = field(default="", repr=False)

    @property
    def chosen(self) -> TrialRun | None:
        return next((run for run in self.runs if run.run_id == self.best), None)

    def other_columns(self) -> dict[str, str]:
        """The titles of the metrics that the table shows beside the one that ranks, most wanted first."""
        return {}

    def summary(self) -> str:
        if (run := self.chosen) is None:
            return "No trial succeeded."
        lead = (
            f"Best of {len(self.runs):,}: {run.name}"
            if len(self.runs) > 1 and run is self.runs[0]
            else run.name
        )
        if run.estimate is None:
            score = f", with a training {self.metric_title} of {rounded(run.metrics[self.metric])}"
            return f"{lead}, {run.verdict}{score}. Nothing was held out."
        scoring = f", over {self.scoring}" if self.scoring else ""
        return f"{lead}, {run.verdict}: {self.metric_title} {run.estimate}{scoring}."

    def table(self) -> Table:
        shown = {
            key: title
            for key, title in self.other_columns().items()
            if key != self.metric and any(key in run.metrics for run in self.runs)
        }
        has_intervals = any(run.estimate and run.estimate.low is not None for run in self.runs)
        has_ties = sum(run.tied for run in self.runs) > 1
        rows = []
        for rank, run in enumerate(self.runs, 1):
            estimate = run.estimate
            interval = (estimate.low, estimate.high) if estimate else (None, None)
            numbers = [
                estimate.value if estimate else run.metrics.get(self.metric),
                *(interval if has_intervals else ()),
                *(run.metrics.get(key) for key in shown),
            ]
            rows.append(
                [
                    "tied" if has_ties and run.tied else str(rank) if run.status == "completed" else None,
                    run.name,
                    run.verdict or run.status,
                    *numbers,
                    round(run.metrics["seconds"], 3) if run.metrics else None,
                ]
            )
        columns = ["#", "trial", "verdict", self.metric_title, *["90% from", "to"] * has_intervals]
        best = next((index for index, run in enumerate(self.runs) if run.run_id == self.best), None)
        return Table([*columns, *shown.values(), "seconds"], rows, best, list(shown.values())[::-1], digits=5)


def metrics_of(estimate: Estimate | None, prefix: str = "estimate") -> dict[str, float | None]:
    """As MLflow records an estimate."""
    return {f"{prefix}/{end}": getattr(estimate, end) for end in ("value", "low", "high") if estimate}
