"""The `online` flow: learn what is new in a stream, and register the model."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from worthit import online as streams
from worthit import tracking
from worthit.experiments import Estimate
from worthit.reporting import Report, Table, printable
from worthit_flows import housekeeping
from worthit_flows.options import OnlineOptions, flow_for
from worthit_flows.runtime import FlowResult, current, progress, task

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
    name, outcome = options.name, learn(**vars(options))
    result = OnlineResult(
        events=outcome.events,
        total_events=outcome.total_events,
        malformed=outcome.malformed,
        waiting=outcome.waiting,
        estimate=streams.estimate_of(outcome.windows, outcome.classifying),
        metrics=outcome.metrics,
        total_metrics=outcome.total_metrics,
        set_aside=outcome.set_aside,
        findings=outcome.findings,
    )
    report(name, outcome, result)
    store = current().run.store
    if expired := tracking.plan_thinning(store, name):
        housekeeping.prune(store, expired, [])
    return result


@task
def learn(stream: str | os.PathLike[str], name: str, **options: Any) -> streams.StreamOutcome:
    """Learns, logging each window to MLflow as it ends, and registers the model."""
    session = current()
    session.run.log(tags={tracking.RETENTION_TAG: session.workspace.identity()})
    streams.require_free(name)
    logged = 0

    def log_windows(model: streams.OnlineModel, before: int) -> None:
        nonlocal logged
        if model.events - logged <= _CURVE_GROWTH * (model.events - before):
            return
        windows = model.windows(after=max(logged, before))
        points = {window.end: window.metrics(model.task == "classification") for window in windows}
        points = {step: metrics for step, metrics in points.items() if metrics}
        names = next(iter(points.values()), {})
        curves = {
            f"progressive/{key}": (list(points), [each[key] for each in points.values()]) for key in names
        }
        session.run.log(curves=curves, metrics={"total_events": model.events}, step=model.events)
        logged = model.events

    def register(model: streams.OnlineModel) -> None:
        session.run.log(tags=tracking.plugin_tags(filter(None, [model.fit.learner, model.fit.rule])))
        # A long call registers several versions, and each needs a run to keep its files in.
        run = session.run.child(f"after {model.events:,} events")
        run.log(metrics=model.metrics, step=model.events)
        entry = session.register(model, run=run)
        run.end()
        assert entry
        tracking.thin_stream(run.store, name, entry.version)

    with progress("Learning"):
        return streams.learn_stream(
            stream, name=name, on_save=log_windows, on_wait=_say, register=register, **options
        )


@task
def report(name: str, outcome: streams.StreamOutcome, result: OnlineResult) -> None:
    """Records the totals, and writes a report if anything was learned."""
    session = current()
    counts = {"events": result.events, "total_events": result.total_events, "malformed": result.malformed}
    estimate = {f"estimate/{end}": getattr(result.estimate, end, None) for end in ("value", "low", "high")}
    session.run.log(metrics={**result.metrics, **counts, **estimate}, step=result.total_events)
    if table := result.table():
        page = Report(f"Online learning: {name}", result.summary())
        page.add_table("Progressive scores", table, "Each event was predicted before it was learned.")
        page.add_findings(result.findings)
        streams.add_stream_plots(page, outcome.windows, outcome.classifying)
        session.publish(page)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
