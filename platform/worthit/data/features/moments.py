"""Weighted means and deviations, by which features and targets are standardised everywhere."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

_MOST_SORTED = 50_000
# A constant that went through float32 arithmetic takes a few neighbouring values.
_FLOAT32_NOISE, _FEW_VALUES = 1e-6, 16
_FLOAT64_NOISE = 2e-13
_CANCELLED = 1e-9


@dataclass(frozen=True)
class Moments:
    """Of several columns at once. Those of two sets of rows add up; the median of the sum is an average of theirs.

    `known` and `missing` are total weights. Values that differ by no more than `noise` differ only by rounding.
    """

    rows: int
    known: np.ndarray
    missing: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    median: np.ndarray
    low: np.ndarray
    high: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, columns: Iterable[np.ndarray], rows: int, weights: np.ndarray | None = None) -> "Moments":
        """NaN is a missing value. A row of weight w counts as w rows."""
        described = [_described(values, weights) for values in columns]
        return cls(rows, *np.array(described, np.float64).reshape(-1, 8).T)

    @classmethod
    def of_sums(cls, X: np.ndarray, weight: float, mean: np.ndarray, squares: np.ndarray) -> "Moments":
        """For a matrix without gaps whose sums are known. Only columns that hardly vary are read again.

        Of the others, `low` and `high` are one deviation from the mean, which also stands in for the median.
        """
        deviation, zeros = np.sqrt(squares / weight), np.zeros(len(mean))
        low, high, noise = mean - deviation, mean + deviation, zeros.copy()
        doubtful = deviation <= _FLOAT32_NOISE * abs(mean) + _CANCELLED
        if doubtful.any():
            for columns, rows in ((doubtful & (squares == 0), X[:1]), (doubtful & (squares > 0), X)):
                values = rows[:, columns]
                low[columns], high[columns] = values.min(axis=0), values.max(axis=0)
                noise[columns] = _rounding_noise(values, low[columns], high[columns])
        return cls(len(X), zeros + weight, zeros, mean, squares, mean, low, high, noise)

    # What overflows here is refused by name when the features are fitted.
    @np.errstate(over="ignore", invalid="ignore")
    def __add__(self, other: "Moments") -> "Moments":
        known = self.known + other.known
        share = other.known / np.where(known > 0, known, 1)
        gap = other.mean - self.mean
        return Moments(
            self.rows + other.rows,
            known,
            self.missing + other.missing,
            self.mean + share * gap,
            self.squares + other.squares + self.known * share * gap**2,
            self.median + share * (other.median - self.median),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            np.minimum(self.noise, other.noise),
        )

    def filled(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and deviations once the median stands in for what is missing. A constant's deviation is 0."""
        whole = self
        if self.missing.any():
            none = 0 * self.missing
            whole += Moments(0, self.missing, none, self.median, none, self.median, none, none, none)
        deviation = np.sqrt(whole.squares / np.where(whole.known > 0, whole.known, 1))
        return whole.mean, np.where(self.high > self.low + self.noise, deviation, 0.0)


def median_of(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Of those that are not NaN; of a long array, from an even spread of them."""
    values, weights = _known(values, weights)
    if not values.size:
        return 0.0
    spread = slice(None, None, values.size // _MOST_SORTED + 1)
    if weights is None:
        # Several times as fast as `np.median`, above all where values repeat.
        ordered = np.sort(values[spread])
        lower, upper = (ordered.size - 1) // 2, ordered.size // 2
    else:
        order = np.argsort(values[spread])
        ordered, below = values[spread][order], np.cumsum(weights[spread][order], dtype=np.float64)
        lower, upper = below.searchsorted(below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(ordered[lower]) / 2 + float(ordered[upper]) / 2


def _rounding_noise(values: np.ndarray, low: Any, high: Any) -> Any:
    """How far apart a column's values could be if they all stood for one number. For one column, or a matrix."""
    size = np.maximum(-low, high)
    noise = _FLOAT64_NOISE * size
    coarse = np.minimum(_FLOAT32_NOISE * size, 0.5 if values.dtype == np.float32 else 0.01)
    if (near := high - low <= coarse).any():
        few = np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0) < _FEW_VALUES
        noise = np.where(near & few, np.maximum(coarse, noise), noise)
    if (tiny := size < _CANCELLED).any():
        # Where nearly equal numbers were subtracted, a few bits are left. A small unit would fill them all.
        bits = np.frexp(values)[0].astype(np.float64) * 2**12
        noise = np.where(tiny & (abs(bits - bits.round()).max(axis=0) < 1e-6), 2 * _CANCELLED, noise)
    return noise


def _known(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    absent = np.isnan(values) if weights is None else np.isnan(values) | (weights == 0)
    if not absent.any():
        return values, weights
    return values[~absent], None if weights is None else weights[~absent]


@np.errstate(over="ignore", invalid="ignore")
def _described(column: np.ndarray, row_weights: np.ndarray | None) -> tuple[float, ...]:
    values, weights = _known(column, row_weights)
    missing = column.size - values.size if row_weights is None else row_weights[np.isnan(column)].sum()
    if not values.size:
        return 0.0, missing, 0.0, 0.0, 0.0, np.inf, -np.inf, np.inf
    known = values.size if weights is None else weights.sum(dtype=np.float64)
    mean = (values if weights is None else values * weights).sum(dtype=np.float64) / known
    centred = np.subtract(values, mean, dtype=np.float64)
    np.square(centred, out=centred)
    squares = centred.sum() if weights is None else (centred * weights).sum()
    low, high = float(values.min()), float(values.max())
    return (
        known,
        missing,
        mean,
        squares,
        median_of(values, weights),
        low,
        high,
        _rounding_noise(values, low, high),
    )
