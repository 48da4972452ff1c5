"""Caruana's greedy ensemble of held-out predictions, and an estimate of it that its own weights cannot flatter."""

from collections.abc import Callable, Sequence

import numpy as np

from worthit.analysis import own_loss
from worthit.experiments import HeldOut, Metric

_STEPS, _PARTS = 12, 5
_MOST_VALUES = 20_000
# A member with less weight than this is not worth its refit.
_LEAST_WEIGHT = 0.04
_USUAL_ROWS = 0.99


def parts_of(rows: HeldOut) -> np.ndarray:
    """For each row, the part with which it is left out: its fold, or else a fifth of the blocks."""
    if rows.folds is not None and rows.n_folds >= _PARTS - 1:
        return np.unique(rows.folds, return_inverse=True)[1]
    count = rows.blocks.max() + 1
    return np.unique(rows.blocks * _PARTS // count, return_inverse=True)[1]


def greedy_weights(objective: Metric | None, rows: HeldOut, predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Again and again, it adds to a plain average the model that lowers its loss most."""
    if len(predictions) == 1:
        return np.ones(1)
    kept = np.arange(0, len(rows), len(rows) // _MOST_VALUES + 1)
    rows = rows.take(kept)
    if rows.classes:
        # The log-loss needs only the true class's probability.
        columns = [one[kept, rows.truth.astype(int)] for one in predictions]
    else:
        columns = [one[kept] for one in predictions]
    loss = _loss_function(objective, rows)
    counts, total = np.zeros(len(columns)), np.zeros(len(rows))
    for step in range(1, _STEPS + 1):
        best = int(np.argmin([loss((total + column) / step) for column in columns]))
        counts[best] += 1
        total += columns[best]
    return counts / _STEPS


def cross_fitted(
    objective: Metric | None, rows: HeldOut, predictions: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The weights to use, and predictions for which each part was blended by weights from the other parts."""
    parts, blended, found = parts_of(rows), np.zeros(predictions[0].shape), []
    for part in range(parts.max() + 1):
        own = parts == part
        others = own if own.all() else ~own
        found.append(greedy_weights(objective, rows.take(others), [one[others] for one in predictions]))
        blended[own] = blend(found[-1], [one[own] for one in predictions])
    weights = np.mean(found, axis=0)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum(), blended


def blend(weights: Sequence[float] | np.ndarray, predictions: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum([weight * one for weight, one in zip(weights, predictions, strict=True) if weight], axis=0)


def reaches_of(predictions: Sequence[np.ndarray]) -> list[float]:
    """How far each lies from the first on all but the oddest rows."""
    return [float(np.quantile(np.abs(one - predictions[0]), _USUAL_ROWS)) for one in predictions]


def within_reach(predictions: Sequence[np.ndarray], reaches: Sequence[float]) -> list[np.ndarray]:
    """A member that is further off than it ever was on held-out rows is extrapolating, and may be wildly wrong."""
    first = predictions[0]
    return [one.clip(first - reach, first + reach) for one, reach in zip(predictions, reaches, strict=True)]


def _loss_function(objective: Metric | None, rows: HeldOut) -> Callable[[np.ndarray], float]:
    shares = np.full(len(rows), 1 / len(rows)) if rows.weights is None else rows.weights / rows.weights.sum()
    if rows.classes:
        return lambda chances: -float((np.log(chances.clip(1e-15)) * shares).sum())
    if objective is None:
        return lambda predicted: float((np.square(predicted - rows.truth) * shares).sum())
    return lambda predicted: own_loss(objective, rows.truth, predicted, rows.weights)
