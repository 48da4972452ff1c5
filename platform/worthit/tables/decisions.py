"""What held-out predictions settle about a model's use: the threshold of a class, and the width of an interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from worthit.errors import InputError
from worthit.experiments import HeldOut
from worthit.tables.blending import parts_of

_THRESHOLDS, _MOST_ROWS = 40, 30_000
_LEVELS = np.linspace(0, 1, 201)
_MOST_RANGES, _LEAST_RANGE_ROWS = 8, 250


@dataclass(frozen=True)
class Threshold:
    """The class at `index` is predicted where its probability is above `value`."""

    index: int
    value: float

    def decide(self, chances: np.ndarray) -> np.ndarray:
        return np.where(chances[:, self.index] > self.value, self.index, 1 - self.index)

    def moved(self, chances: np.ndarray, to: "Threshold") -> np.ndarray:
        """The probabilities with their odds multiplied, so that `to` makes of them what this one makes of these."""
        scaled = chances.copy()
        scaled[:, self.index] *= (1 - self.value) / self.value
        scaled[:, to.index] *= to.value / (1 - to.value)
        return scaled / scaled.sum(axis=1, keepdims=True)


def usual_threshold(metric: Any) -> Threshold | None:
    """Where the metric itself divides two classes. None for a metric that depends on no threshold."""
    value = getattr(metric, "threshold", None)
    return None if value is None else Threshold(getattr(metric, "index", 1), value)


def choose_threshold(metric: Any, rows: HeldOut, chances: np.ndarray) -> tuple[Threshold, list[float]]:
    """The threshold to use, and for each part of the rows the one that the other parts choose."""
    usual, parts = usual_threshold(metric), parts_of(rows)
    assert usual
    kept = np.arange(0, len(rows), len(rows) // _MOST_ROWS + 1)
    rows, chances, count, parts = rows.take(kept), chances[kept], parts.max() + 1, parts[kept]
    shares = (np.arange(_THRESHOLDS) + 0.5) / _THRESHOLDS
    # Where the rarer class lies, the rows change sides that move the score most.
    rarer = np.bincount(rows.truth.astype(int), minlength=2).argmin()
    among = chances[rows.truth == rarer, usual.index]
    if not len(among):
        return usual, [usual.value] * count
    values = np.unique(np.quantile(among, shares).clip(1e-6, 1 - 1e-6))
    moved = [Threshold(usual.index, value).moved(chances, usual) for value in values]

    def best(chosen: np.ndarray) -> float:
        part = rows.take(chosen)
        as_it_is, *losses = (
            metric.as_loss(metric.score(part.truth, one[chosen], part.weights)) for one in (chances, *moved)
        )
        smooth = np.convolve(np.pad(losses, 2, "edge"), [1 / 9, 2 / 9, 3 / 9, 2 / 9, 1 / 9], "valid")
        # A gain that chance could give is no reason to leave the threshold that suits true probabilities.
        doubt = 0.3 * metric.room(metric.as_loss(as_it_is)) / len(among) ** 0.5
        return float(values[smooth.argmin()]) if smooth.min() < as_it_is - doubt else usual.value

    by_part = [best(parts != part) if count > 1 else usual.value for part in range(count)]
    return Threshold(usual.index, best(np.ones(len(rows), bool))), by_part


def as_decided(
    metric: Any, rows: HeldOut, chances: np.ndarray, by_part: list[float], undo: bool = False
) -> np.ndarray:
    """Probabilities of which the metric makes the decisions of each part's threshold. `undo` reverses that."""
    usual, parts, result = usual_threshold(metric), parts_of(rows), np.empty(chances.shape)
    assert usual
    for part, value in enumerate(by_part):
        own, chosen = Threshold(usual.index, value), parts == part
        result[chosen] = usual.moved(chances[chosen], own) if undo else own.moved(chances[chosen], usual)
    return result


@dataclass(frozen=True)
class Residuals:
    """Quantiles of truth − prediction on held-out rows, for each of some ranges of the prediction.

    `edges` divide the ranges, and `rows` is the size of the smallest. `lowest` is 0 for a target never below.
    """

    edges: list[float]
    quantiles: list[list[float]]
    rows: int
    lowest: float | None

    @classmethod
    def of(cls, rows: HeldOut, predictions: np.ndarray) -> "Residuals":
        count = int(np.clip(len(rows) // _LEAST_RANGE_ROWS, 1, _MOST_RANGES))
        edges = np.unique(np.quantile(predictions, np.arange(1, count) / count, method="lower"))
        while (sizes := np.bincount(edges.searchsorted(predictions), minlength=len(edges) + 1)).min() < min(
            _LEAST_RANGE_ROWS // 2, len(rows)
        ):
            # Many equal predictions leave a range next to empty.
            edges = np.delete(edges, min(int(sizes.argmin()), len(edges) - 1))
        ranges, residuals = edges.searchsorted(predictions), rows.truth - predictions
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        quantiles = [
            np.quantile(residuals[own], _LEVELS, weights=weights[own], method="inverted_cdf").tolist()
            for own in ranges == np.arange(len(sizes))[:, None]
        ]
        return cls(edges.tolist(), quantiles, int(sizes.min()), 0.0 if rows.truth.min() >= 0 else None)

    def interval(self, predictions: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        # As in conformal prediction, few rows widen it a little.
        tail = max((1 - level) / 2 - 0.5 / (self.rows + 1), 0.0)
        reach = np.array([np.interp([tail, 1 - tail], _LEVELS, each) for each in self.quantiles])
        low, high = (predictions[:, None] + reach[np.searchsorted(self.edges, predictions)]).T
        lowest = -np.inf if self.lowest is None else np.minimum(self.lowest, predictions)
        return np.clip(low, lowest, predictions), np.maximum(high, predictions)


def interval_level(given: Any) -> float:
    """The share of the rows that an interval should hold, from True, 0.9 or 90%."""
    try:
        level = 0.9 if given is True else float(str(given).removesuffix("%"))
    except ValueError:
        level = 0.0
    level = level / 100 if level > 1 or str(given).endswith("%") else level
    if not 0.1 <= level <= 0.99:
        raise InputError(
            f"An interval must hold from 0.1 to 0.99 of the rows, such as 0.9 or 90%, but got {given!r}."
        )
    return level
