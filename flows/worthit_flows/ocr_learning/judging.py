"""Scores newly trained weights against those they started from, registers them, and writes the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worthit import tracking
from worthit.ceiling import contributions, paired_interval
from worthit.findings import Finding
from worthit.ocr import Evaluation, Labels, OcrWeights, evaluate
from worthit.reporting import Curve, Report, Table, curves_figure
from worthit_flows.ocr_learning.inputs import PathLike
from worthit_flows.ocr_learning.teaching import Taught
from worthit_flows.runtime import FlowResult, current, task


@dataclass(kw_only=True)
class Trained(FlowResult):
    """`score` is the `measure` on held-out images, and `before` that of the starting weights on the same."""

    pipeline: str
    parts: list[Taught]
    output: Path | None
    judged_on: str = ""
    measure: str = ""
    score: float | None = None
    before: float | None = None

    def table(self) -> Table:
        columns = ["part", "rows", "epochs", "seconds", "train loss", "validation loss", "verdict"]
        rows = [
            [t.part, t.rows, t.epochs, t.seconds, t.train_loss, t.validation_loss, t.verdict]
            for t in self.parts
        ]
        return Table(columns, rows)

    def summary(self) -> str:
        before = "" if self.before is None else f", against {self.before:.1%} before"
        scored = (
            "" if self.score is None else f" On {self.judged_on}, {self.measure} is {self.score:.1%}{before}."
        )
        entry = self.registration
        model = self.output or (entry and (entry.name if entry.promoted else f"{entry.name}/{entry.version}"))
        use = f" Read with --pipeline {self.pipeline}:model={model}" if model else ""
        return f"Trained the {' and the '.join(each.part for each in self.parts)}.{scored}{use}"


@task
def judge_weights(
    weights: OcrWeights,
    start: OcrWeights | None,
    taught: list[Taught],
    labels: Sequence[Labels],
    real: bool,
    output: PathLike | None,
) -> Trained:
    """`real` says that the labels are the user's held-out ones, and not of rendered scenes."""
    session, result = (
        current(),
        Trained(pipeline=weights.pipeline, parts=taught, output=Path(output) if output else None),
    )
    after = evaluate(weights.reader, labels) if labels else None
    if after:
        result.judged_on = f"{len(labels):,} {'held-out images' if real else 'rendered scenes'}"
        result.measure, result.score = after.measure, after.score
    if after and start:
        before = evaluate(start.reader, labels)
        result.before = before.score
        session.note([_change(before, after, result.judged_on)])
    session.run.log(metrics={"validation/score": result.score, "validation/score_before": result.before})

    def challenge(champion: OcrWeights | None) -> tracking.Contest:
        if after is None:
            return tracking.Contest(np.empty(0), np.empty(0))
        reading_nothing = np.array([image.tally.labelled for image in after.images])
        theirs = _errors(evaluate(champion.reader, labels)) if champion else None
        return tracking.Contest(_errors(after), reading_nothing, theirs)

    result.registration = session.register(weights, challenge)
    report = Report("OCR training", result.summary())
    report.add_table("Parts", result.table())
    report.add_findings(session.findings)
    for each in taught:
        history = each.history
        losses = {"validation": history.validation_loss, "train": history.train_loss}
        curves = [Curve(side, history.examples, values) for side, values in losses.items() if values]
        report.add_figure(each.part, curves_figure(f"The {each.part}", "rows seen", "loss", curves))
    session.publish(report)
    return result


def _errors(evaluation: Evaluation) -> np.ndarray:
    """For each image, the words that were missed, and half of those that were wrongly read on top of that."""
    tallies = [image.tally for image in evaluation.images]
    return np.array([each.labelled - each.right + max(each.read - each.labelled, 0) / 2 for each in tallies])


def _change(before: Evaluation, after: Evaluation, judged_on: str) -> Finding:
    first, second = (
        contributions(np.array([i.tally.ratio for i in each.images])) for each in (before, after)
    )
    gain = paired_interval(second - first)
    numbers = {"gain": gain.value, "low": gain.low, "high": gain.high}
    told = f"on {judged_on}: {100 * gain.value:+.1f} points (90%: {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
    if gain.low > 0:
        return Finding("training-helped", f"The new weights read better {told}", evidence=numbers)
    if gain.high < 0:
        action = "Keep the old weights. Check the labels, or lower the optimizer's lr."
        return Finding("training-hurt", f"The new weights read worse {told}", action, numbers)
    return Finding("training-unclear", f"No clear change {told}", "More labelled images would tell.", numbers)
