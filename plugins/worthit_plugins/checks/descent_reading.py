"""Reads a training curve: how far the run has come, how much is left, and what holds it back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from worthit import analysis

# A run has converged when at most this share of the way down is left.
NEAR = 0.01
# It is improving when twice the epochs would close this share of what is left.
PACE = 0.1


@dataclass(frozen=True)
class Reading:
    """All in units of the objective. `left` is measured if `is_exact`, and otherwise estimated from the curve."""

    verdict: analysis.Verdict
    start: float
    end: float
    # From the model that ignores the features, or else the start, down to the optimum.
    way: float = 0.0
    left: float = 0.0
    is_exact: bool = False
    # The fall over the second half of the run, the one expected of twice the epochs, and the typical rise.
    recent: float = 0.0
    ahead: float = 0.0
    wander: float = 0.0


def read(trial: analysis.TrialEvidence) -> Reading:
    history = trial.history
    values = np.array(history.objective or history.train_loss, dtype=float)
    start, end = float(values[0]), float(values[history.kept])
    if history.stopped == "diverged" or not end <= start + NEAR * abs(start):
        return Reading("diverged", start, end)

    effort = _effort(history.examples, history.rates)
    quarter, half = np.interp([effort[-1] / 4, effort[-1] / 2], effort, values)
    recent, earlier = float(half - values[-1]), float(quarter - half)
    # How each doubling of the effort pays against the one before: 2 on a straight line, near 0 at the optimum.
    ratio = min(max(recent, 0.0) / earlier, 2.0) if earlier > 0 else 1.0
    ahead = max(recent, 0.0) * ratio
    second_half = values[np.searchsorted(history.examples, history.examples[-1] / 2) :]
    wander = float(np.maximum(np.diff(second_half), 0).sum() / max((len(second_half) - 1) / 2, 1))

    is_exact = trial.reachable is not None and not history.sampled
    left = 0.0 if trial.reachable is None else end - trial.reachable
    if not is_exact:
        left = max(left, _estimate_left(trial, values, ahead, ratio, wander))
    way = (start if trial.baseline is None else trial.baseline) - (end - left)

    verdict: analysis.Verdict
    if end > start + 1e-6 * abs(start):
        verdict = "noisy"
    elif left <= max(NEAR * way, 1e-5 * abs(end)) or _stopped_in_time(trial, values):
        verdict = "converged"
    elif _is_noisy(trial, values, left, ahead, wander):
        verdict = "noisy"
    else:
        verdict = "improving" if ahead >= PACE * left else "stalled"
    return Reading(verdict, start, end, way, left, is_exact, recent, ahead, wander)


def _effort(examples: list[int], rates: list[float]) -> np.ndarray:
    """Examples weighted by their step size. Against this, a step that decays to 0 does not flatten the curve."""
    if len(rates) != len(examples):
        return np.array(examples, dtype=float)
    return np.append(0, np.cumsum(np.diff(examples) * (np.array(rates[1:]) + rates[:-1]) / 2))


def _estimate_left(
    trial: analysis.TrialEvidence, values: np.ndarray, ahead: float, ratio: float, wander: float
) -> float:
    end, fallen = values[-1], values[0] - values[-1]
    if ratio > 1.6 or fallen <= 1e-3 * abs(end):
        return 0.5 * abs(end)
    noise = 2 * wander if trial.history.schedule != "linear" else 0.0
    return float(ahead / (1 - min(ratio, 0.85)) + end - values.min() + noise)


def _is_noisy(
    trial: analysis.TrialEvidence, values: np.ndarray, left: float, ahead: float, wander: float
) -> bool:
    return wander > 0.02 * left


def _stopped_in_time(trial: analysis.TrialEvidence, values: np.ndarray) -> bool:
    """Early stopping means to miss the optimum, but only counts if training was still going steadily down."""
    history = trial.history
    return history.stopped == "early" and bool(np.all(np.diff(values[history.kept :]) < 0))
