"""The verdict on a curve of which nothing else is known. Its loss may be negative, or go to zero."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median
from typing import ClassVar

from worthit import Finding, analysis, experiments
from worthit.reporting import rounded
from worthit_plugins.checks.wording import percent

# A run has converged when at most this share of its fall is left.
_NEAR = 0.01
# A change counts if it is this many times the noise.
_SURE = 3.0


@dataclass(frozen=True)
class LoggedCurve:
    """Says whether the loss that a user's own experiment logged has converged."""

    name: ClassVar[str] = "logged-curve"
    reads: ClassVar[str] = "trial"

    def check(self, trial: analysis.TrialEvidence) -> Iterator[Finding]:
        history = trial.history
        if isinstance(trial.model, experiments.Experiment) and history.validation_loss:
            losses = history.validation_loss
            verdict, message, action = _read(losses, history.train_loss)
            numbers = {"start": losses[0], "end": losses[-1]}
            yield Finding(
                verdict, message, action, numbers if all(map(math.isfinite, numbers.values())) else {}
            )


def _read(losses: Sequence[float], training: Sequence[float]) -> tuple[str, str, str]:
    if not math.isfinite(losses[-1]):
        return "diverged", f"Diverged: the loss ended as {losses[-1]}.", "Try a smaller step size."
    values = list(filter(math.isfinite, losses))
    if len(values) == 1:
        return "converged", "It ran to its end, and gave one value, so there is no curve to judge.", ""
    course = f"the loss went from {rounded(values[0])} to {rounded(values[-1])}"
    if len(values) < 4 and all(after < before for before, after in pairwise(values)):
        return (
            "improving",
            f"Still improving, as far as {len(values)} points tell: {course}.",
            "Log more steps.",
        )
    width = max(len(values) // 8, 1)
    noise = _noise(values)
    # Means over a few points, at the middle, three quarters and the end of the run.
    half, late, end = (
        fmean(values[max(stop - width, 0) : stop])
        for stop in (math.ceil(len(values) * share) for share in (0.5, 0.75, 1))
    )
    start, best = values[0], min(half, late, end, _lowest_mean(values, width))
    blur = _SURE * noise * math.sqrt(2 / width)
    least = max(_SURE * noise * 1.5, 1e-3 * abs(start))
    overfits = training[-1] < training[len(training) // 2] < training[0] and list(training) != list(losses)
    if end - start > least and len(values) > 3 and not overfits:
        return "diverged", f"Diverged: {course}.", "Try a smaller step size."
    fall = start - best
    if end - best > max(2 * blur, 5 * _NEAR * fall) and end > start - fall * (1 - 5 * _NEAR):
        message = f"Stalled: {course}, and has risen since its best, {rounded(min(values))}."
        return "stalled", message, "Stop it earlier, or regularise it more."
    recent, before = late - end, half - late
    ratio = min(recent / before, 0.95) if before > 0 else 0.95 * (len(values) < 5 or recent > 0)
    # What is left if each further quarter of the run gains that share of the one before.
    left = max(recent, 0.0) * max(ratio, 0.0) / (1 - ratio)
    is_falling = half - end > blur and recent > 0
    is_straight = ratio > 0.7 and recent > 0.02 * abs(end)
    if fall <= 1e-12 * abs(start) or (is_falling and ratio > 0.9 and fall < 1e-3 * abs(start)):
        if noise <= 1e-3 * abs(start):
            return "stalled", f"Stalled: {course}, which is hardly a change.", "Try a larger step size."
    elif is_falling and (left > _NEAR * fall or is_straight):
        share = percent(min((half - end) / fall, 1.0))
        return (
            "improving",
            f"Still improving: {course}, {share} of that in the second half.",
            "Train it longer.",
        )
    elif noise <= 2 * _NEAR * fall:
        return "converged", f"Converged: {course} and has levelled off.", ""
    message = f"Noisy: {course}, but it moves by about {rounded(noise)} from one step to the next."
    return "noisy", message, "Try a smaller step size or larger batches, and several seeds."


def _noise(values: Sequence[float]) -> float:
    """The scatter of the second half about its own course. A curve that never turns has none."""
    steps = [after - before for before, after in pairwise(values[max(len(values) // 2 - 2, 0) :])]
    if len(steps) < 2 or min(steps) >= 0 or max(steps) <= 0:
        return 0.0
    # For independent noise, a second difference has six times its variance.
    return median(abs(after - before) for before, after in pairwise(steps)) / 0.6745 / math.sqrt(6)


def _lowest_mean(values: Sequence[float], width: int) -> float:
    return min(fmean(values[start : start + width]) for start in range(0, len(values) - width + 1, width))
