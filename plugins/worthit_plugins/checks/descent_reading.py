"""Reads a training curve: how far the run has come, how much is left, and what holds it back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from worthit import analysis
from worthit.training import History

# A run has converged when at most this share of the possible fall is left.
_NEAR = 0.01
# It is improving when twice the epochs would close this share of what is left.
_PROGRESS = 0.1
# Where there is nothing to learn, sound steps end a hair above the start. That is noise, not divergence.
_WORSE = 0.001


@dataclass(frozen=True)
class Reading:
    """All in units of the objective. `left` is measured if `is_exact`, and otherwise estimated from the curve."""

    verdict: analysis.Verdict
    start: float
    end: float
    # From the model that ignores the features, or else the start, down to the optimum.
    possible: float = 0.0
    left: float = 0.0
    is_exact: bool = False
    # The fall over the second half of the run.
    recent: float = 0.0


@dataclass(frozen=True)
class _Shape:
    # The fall over the second half of the effort, and how that compares with the quarter before: 2 on a straight
    # line, and near 0 at the optimum.
    recent: float
    ratio: float
    # The typical rise between two points of the second half, and the largest climb of the whole run.
    wander: float
    climb: float

    @property
    def ahead(self) -> float:
        """The fall to expect of twice the effort, with a little off for the curve's bending."""
        return 0.93 * max(self.recent, 0.0) * self.ratio


def read(trial: analysis.TrialEvidence) -> Reading:
    history = trial.history
    values = np.array(history.objective or history.train_loss, dtype=float)
    start, end = float(values[0]), float(values[history.kept])
    if history.stopped == "diverged" or not np.isfinite(values).all() or end > start + _WORSE * abs(start):
        return Reading("diverged", start, end)

    shape = _shape(history, values)
    is_exact = trial.reachable is not None and not trial.is_approximate
    left = 0.0 if trial.reachable is None else end - trial.reachable
    if not is_exact:
        left = max(left, _estimate_left(history, values, shape))
    possible = (start if trial.baseline is None else trial.baseline) - (end - left)

    verdict: analysis.Verdict
    if end > start + 1e-6 * abs(start):
        verdict = "noisy"
    elif left <= max(_NEAR * possible, 1e-5 * abs(end)) or _stopped_in_time(history, values):
        verdict = "converged"
    elif (shape.wander > 0.02 * left and shape.wander > shape.recent / 8) or (
        _is_bold(history) and shape.climb > left
    ):
        verdict = "noisy"
    else:
        verdict = "improving" if shape.ahead >= _PROGRESS * left else "stalled"
    return Reading(verdict, start, end, possible, left, is_exact, shape.recent)


def _shape(history: History, values: np.ndarray) -> _Shape:
    effort = np.array(history.examples, dtype=float)
    if len(history.rates) == len(values):
        # Examples count by their step size, or a step that decays to 0 would flatten any curve.
        rates = np.array(history.rates)
        effort = np.append(0, np.cumsum(np.diff(effort) * (rates[1:] + rates[:-1]) / 2))
    quarter, half = np.interp([effort[-1] / 4, effort[-1] / 2], effort, values)
    recent, earlier = float(half - values[-1]), float(quarter - half)
    rises = np.maximum(np.diff(values[np.searchsorted(history.examples, history.examples[-1] / 2) :]), 0)
    return _Shape(
        recent=recent,
        ratio=min(max(recent, 0.0) / earlier, 2.0) if earlier > 0 else 1.0,
        wander=float(rises.sum() / max(len(rises) / 2, 1)),
        climb=float((values - np.minimum.accumulate(values)).max()),
    )


def _estimate_left(history: History, values: np.ndarray, shape: _Shape) -> float:
    end, fallen = float(values[-1]), float(values[0] - values[-1])
    if history.stopped == "converged" and fallen > 1e-3 * abs(end):
        return 0.0
    has_not_bent = shape.ratio > 1.6 and shape.recent > 0.3 * fallen and not shape.climb > 0.1 * fallen
    if has_not_bent or fallen <= 1e-3 * abs(end):
        # Nothing tells where the bottom is. This is a usual share of the loss to be rid of.
        return 0.6 * abs(end)
    above_best, falls = end - float(values.min()), history.schedule in ("linear", "cosine")
    if falls and (_is_bold(history) or shape.climb > shape.recent / 4):
        # The late fall is the noise dying away with the step size, and it would not go on.
        return above_best + abs(float(values[-2]) - end) / 2
    trend = max(shape.recent - shape.wander, 0.0) * min(shape.ratio, 0.85)
    return above_best + trend / (1 - min(shape.ratio, 0.85)) + shape.wander * (not falls)


def _is_bold(history: History) -> bool:
    return bool(history.lr and history.default_lr and history.lr > 2 * history.default_lr)


def _stopped_in_time(history: History, values: np.ndarray) -> bool:
    """Early stopping means to miss the optimum, but only counts if training was still going steadily down."""
    return history.stopped == "early" and bool(np.all(np.diff(values[history.kept :]) < 0))
