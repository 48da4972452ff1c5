"""What a call did, and what the user should know of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from worthit.analysis import Verdict, run_checks
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.online.blocks import ReadState
from worthit.online.leaks import LeakSample
from worthit.online.named import NamedStream
from worthit.online.windows import StreamEvidence, Window


@dataclass
class StreamOutcome:
    """What one call did. `windows` are its own, and `waiting` events have yet to be learned."""

    events: int = 0
    total_events: int = 0
    malformed: int = 0
    waiting: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    total_metrics: dict[str, float] = field(default_factory=dict)
    windows: list[Window] = field(default_factory=list)
    classifying: bool = True
    set_aside: Path | None = None
    findings: list[Finding] = field(default_factory=list)


def outcome_of(named: NamedStream, before: int, reading: ReadState, sample: LeakSample) -> StreamOutcome:
    """The model had learned `before` events when the call began."""
    model = named.model
    outcome = StreamOutcome(
        malformed=named.malformed,
        waiting=len(named.waiting.events) if named.waiting else 0,
        set_aside=named.set_aside_file if named.malformed else None,
        findings=[*reading.findings.values(), *_unused(named)],
    )
    if not model or not model.events:
        if named.malformed and not outcome.waiting:
            raise InputError(
                f"None of the {named.malformed:,} events could be learned; the first is {named.first_fault}. "
                f"Check that the target is {reading.target!r}."
            )
        return outcome
    windows = model.windows()
    outcome.events, outcome.total_events = max(0, model.events - before), model.events
    outcome.classifying = model.fit.labels.classifying
    outcome.windows = [window for window in windows if window.end > before]
    outcome.metrics = outcome.total_metrics = model.metrics
    if outcome.windows:
        outcome.metrics = Window.joined(outcome.windows).metrics(outcome.classifying)
        outcome.findings += sample.findings(model.fit)
        outcome.findings += run_checks("stream", StreamEvidence(outcome.classifying, windows, before))
    return outcome


def verdict_of(windows: Sequence[Window]) -> Verdict:
    """By the latest quarter of the windows, against the baseline and against the quarter before."""
    if not (size := len(windows) // 4):
        return "improving"
    before, latest = Window.joined(windows[-2 * size : -size]), Window.joined(windows[-size:])
    (old, old_error), (new, new_error) = before.mean("loss"), latest.mean("loss")
    if old - new > max(0.01 * old, 2 * math.hypot(old_error, new_error)):
        return "improving"
    return "stalled" if latest.sums["loss"] >= latest.sums["prior_loss"] > 0 else "converged"


def _unused(named: NamedStream) -> Iterator[Finding]:
    if count := named.malformed:
        events = f"{count:,} malformed events were" if count > 1 else "1 malformed event was"
        advice = (
            " If its label is right, start a new name with --task."
            if "its label" in named.first_fault
            else ""
        )
        yield Finding(
            "malformed-events",
            f"{events} set aside. The first is {named.first_fault}.",
            f"Each is in {named.set_aside_file}; append the mended ones to the stream.{advice}",
            {"count": count},
        )
    if named.waiting and (count := named.waiting.unmatched):
        yield Finding(
            "unmatched-labels",
            f"{count:,} of the labels found no waiting event: they came too late, or their id is unknown.",
            f"If they are many, wait for longer than {named.waiting.wait}, or check the ids.",
            {"count": count},
        )
