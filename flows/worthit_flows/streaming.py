"""The `online` flow: learn what is new in a stream, and register the model."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path

from worthit import online as streams
from worthit import tracking
from worthit.experiments import Estimate
from worthit.reporting import Table, printable
from worthit_flows import housekeeping, path
from worthit_flows.options import OnlineOptions, flow_for
from worthit_flows.runtime import FlowResult, current, task

# However long a call runs, its curves gain a point only when its events have grown by this share.
_CURVE_GROWTH = 0.005


@dataclass(kw_only=True)
class OnlineResult(FlowResult):
    """`metrics` are over this call's events, or over all if it had none; `total_metrics` always over all."""

    events: int
    total_events: int
    malformed: int
    waiting: int = 0
    estimate: Estimate | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    total_metrics: dict[str, float] = field(default_factory=dict)
    set_aside: Path | None = None

    def summary(self) -> str:
        new = (
            f"Learned {self.events:,} new event{'s' * (self.events != 1)}"
            if self.events
            else "Nothing is new"
        )
        waiting = f", and {self.waiting:,} are waiting for their labels" if self.waiting else ""
        score = f" Their {self.estimate.metric} was {self.estimate}." if self.estimate else ""
        return f"{new}; the model has learned {self.total_events:,} in all{waiting}.{score}"

    def table(self) -> Table | None:
        predictors = streams.PREDICTORS
        names = [name for name in self.metrics if not name.startswith(tuple(filter(None, predictors)))]
        rows = [
            [label, *(self.metrics.get(prefix + name) for name in names)]
            for prefix, label in predictors.items()
        ]
        rows = [row for row in rows if any(cell is not None for cell in row[1:])]
        return Table(["predicted by", *names], rows) if self.events and rows else None


@flow_for(OnlineOptions)
def online(options: OnlineOptions) -> OnlineResult:
    """Predicts, learns and discards each new event of a file, folder, glob or standard input (`-`)."""
    session, name = current(), options.name
    session.run.log(tags={tracking.RETENTION_TAG: session.workspace.identity()})
    streams.require_free(name)
    with streams.open_stream(
        **vars(options), on_save=_window_logger(), on_wait=_say, register=_register
    ) as learning:
        # A stream may be called every few minutes for years, so its trial is recorded in the flow's own run.
        runner = path.TrialRunner(learning, None, [0], None, is_recorded=False)
        runner.run([learning.trial])
    [entry], outcome = runner.ranking.added, learning.outcome
    if entry.error:
        raise entry.error
    assert entry.result
    shared = {one.name for one in fields(OnlineResult)} & vars(outcome).keys()
    estimate = streams.estimate_of(outcome.windows, outcome.classifying)
    result = OnlineResult(**{key: getattr(outcome, key) for key in shared}, estimate=estimate)
    counts = {key: getattr(result, key) for key in ("events", "total_events", "malformed")}
    tags = tracking.plugin_tags(entry.trial.plugins) | {"worthit.verdict": entry.result.verdict}
    session.run.log(
        params={key: value for key, value in entry.trial.parameters.items() if "." in key},
        metrics=result.metrics | counts | path.metrics_of(estimate),
        tags=tags | ({"worthit.metric": estimate.metric} if estimate else {}),
        step=result.total_events,
    )
    if result.table():
        report(name, outcome, result)
    if expired := tracking.plan_thinning(session.run.store, name):
        housekeeping.prune(session.run.store, expired, [])
    return result


@task
def report(name: str, outcome: streams.StreamOutcome, result: OnlineResult) -> None:
    """Draws the progressive scores, and writes the report."""
    note = "Each event was predicted before it was learned."
    with path.reporting(f"Online learning: {name}", result, "Progressive scores", note) as page:
        streams.add_stream_plots(page, outcome.windows, outcome.classifying)


def _window_logger() -> Callable[[streams.OnlineModel, int], None]:
    """Extends the curves after each save."""
    logged = 0

    def log_windows(model: streams.OnlineModel, before: int) -> None:
        nonlocal logged
        if model.events - logged <= _CURVE_GROWTH * (model.events - before):
            return
        points = streams.curves_of(model.windows(after=max(logged, before)), model.task == "classification")
        curves = {f"progressive/{key}": curve for key, curve in points.items()}
        current().run.log(curves=curves, metrics={"total_events": model.events}, step=model.events)
        logged = model.events

    return log_windows


def _register(model: streams.OnlineModel) -> None:
    """A long call registers several versions, and each needs a run to keep its files in."""
    run = current().run.child(f"after {model.events:,} events")
    run.log(metrics=model.metrics, step=model.events)
    entry = current().register(model, run=run)
    run.end()
    assert entry
    tracking.thin_stream(run.store, entry.name, entry.version)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
