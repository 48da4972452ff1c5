"""Says in words what a learning curve shows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from worthit import Finding, analysis
from worthit.reporting import rounded
from worthit_plugins.checks.wording import percent


@dataclass(frozen=True)
class DataSize:
    """Whether more data would pay, whether bias or variance dominates, and what a wanted loss takes."""

    name: ClassVar[str] = "data-size"
    reads: ClassVar[str] = "learning-curve"

    def check(self, curve: analysis.CurveEvidence) -> Iterator[Finding]:
        yield _verdict(curve)
        last = curve.points[-1]
        if not (math.isnan(last.train_loss) or curve.is_perfect):
            yield _dominant(curve)
        if curve.wanted:
            yield _wanted(curve, curve.wanted)
        if curve.sampled:
            yield _sampled(curve)
        if curve.baseline_loss is not None and last.validation_loss >= curve.baseline_loss:
            yield Finding(
                "no-better-than-guessing",
                f"The validation loss, {rounded(last.validation_loss)}, is no lower than the "
                f"{rounded(curve.baseline_loss)} of a model that ignores the features.",
                "Before collecting more, check that the features say anything about the target, and try a "
                "simpler model or a stronger penalty.",
                {"loss": last.validation_loss, "baseline_loss": curve.baseline_loss},
            )


def _verdict(curve: analysis.CurveEvidence) -> Finding:
    now, tenfold = curve.forecaster.at(curve.rows), curve.forecaster.at(10 * curve.rows)
    gain = 1 - tenfold.loss / now.loss if now.loss > 0 else 0.0
    outlook = (
        f"{tenfold.rows:,} {curve.unit}, ten times today's, should take the validation loss from "
        f"{rounded(now.loss)} to {rounded(tenfold.loss)}, {percent(gain)} lower."
    )
    if curve.is_perfect:
        message, action = "More data will not help: the model already predicts without error.", ""
    elif curve.verdict == "more-data-helps":
        message = f"More data helps: {outlook}"
        action = f"Collect more {curve.unit}."
        if curve.wanted is None:
            action += " To learn how many, give --wanted-loss."
    elif curve.verdict == "more-data-wont-help":
        message = f"More data will not help: {outlook}"
        action = "Spend the effort on the features or the model."
    elif curve.forecaster.is_rising:
        message = (
            "Cannot tell: the validation loss rose over the last sizes, so the curve cannot be extended."
        )
        action = "Look for outliers, and check that training converges. A stronger penalty often steadies it."
    else:
        message = (
            f"Cannot tell: {outlook} The chance of gaining at least {percent(analysis.WORTHWHILE_GAIN)} is "
            f"{curve.chance:.0%}."
        )
        action = f"Raise --repeats, or ask again at {2 * curve.points[-1].rows:,} {curve.unit}."
    return Finding(curve.verdict, message, action, {"gain_at_10x": gain, "chance": curve.chance})


def _dominant(curve: analysis.CurveEvidence) -> Finding:
    last = curve.points[-1]
    train, validation = rounded(last.train_loss), rounded(last.validation_loss)
    numbers = {"train_loss": last.train_loss, "validation_loss": last.validation_loss}
    if curve.dominant == "variance":
        return Finding(
            "high-variance",
            f"Variance dominates: the training loss, {train}, is {percent(last.gap)} below the validation "
            f"loss, {validation}.",
            "A stronger penalty, fewer features or a smaller model also narrows that gap.",
            numbers,
        )
    return Finding(
        "high-bias",
        f"Bias dominates: the training loss, {train}, is hardly better than the validation loss, {validation}.",
        "Add features, lower the penalty, or try a more flexible model.",
        numbers,
    )


def _wanted(curve: analysis.CurveEvidence, need: analysis.Need) -> Finding:
    loss, unit = f"A loss of {rounded(need.loss)}", curve.unit
    numbers = {key: value for key, value in vars(need).items() if value is not None}
    if need.rows is None:
        far = curve.forecaster.at(analysis.FARTHEST * curve.rows)
        word = "out of reach" if need.low is None else "probably out of reach"
        return Finding(
            "out-of-reach",
            f"{loss} is {word}: even {analysis.FARTHEST:,} times the {unit} should give {rounded(far.loss)} "
            f"({rounded(far.low)} to {rounded(far.high)}).",
            "Change the features or the model, and ask again.",
            numbers,
        )
    if need.status == "reached":
        message = f"{loss} needs no more data: about {need.rows:,} of today's {curve.rows:,} {unit} reach it."
        return Finding("already-reached", message, "", numbers)
    span = f"at least {need.low:,}" if need.high is None else f"{need.low:,} to {need.high:,}"
    price = "" if need.price is None else f", which would cost {need.price:,.2f}"
    return Finding(
        "rows-needed",
        f"{loss} needs about {need.rows:,} training {unit} (90% interval: {span}).",
        f"Collect {need.rows - curve.rows:,} more{price}.",
        numbers,
    )


def _sampled(curve: analysis.CurveEvidence) -> Finding:
    last, whole = curve.points[-1], curve.forecaster.at(curve.rows)
    gain = 1 - whole.loss / last.validation_loss if last.validation_loss > 0 else 0.0
    worthwhile = gain >= analysis.WORTHWHILE_GAIN and not curve.is_perfect
    return Finding(
        "curve-from-sample",
        f"The curve was measured on a sample of {last.rows:,} of about {curve.rows:,} training {curve.unit}. "
        f"All of them should give a loss of {rounded(whole.loss)}, {percent(gain)} lower.",
        "The full run is worth its time."
        if worthwhile
        else "A sample of this size trains nearly as good a model.",
        {"sample_rows": last.rows, "rows": curve.rows, "gain": gain},
    )
