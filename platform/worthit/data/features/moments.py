"""Weighted means and deviations, by which features and targets are standardised everywhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from worthit.training import column_threads, in_threads

_MOST_SORTED = 50_000
_BLOCK_VALUES = 2**16
# A constant that went through float32 arithmetic takes a few neighbouring values.
_FLOAT32_NOISE, _FEW_VALUES = 1e-6, 16
_FLOAT64_NOISE = 2e-13
_CANCELLED = 1e-9


@dataclass(frozen=True)
class Moments:
    """Of several columns at once. Those of two sets of rows add up; the median of the sum is an average of theirs.

    `known` and `missing` are total weights. Values that differ by no more than `noise` differ only by rounding.
    """

    known: np.ndarray
    missing: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    median: np.ndarray
    low: np.ndarray
    high: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(
        cls, columns: Sequence[np.ndarray], rows: np.ndarray | None = None, weights: np.ndarray | None = None
    ) -> "Moments":
        """Of these rows, or all. NaN is a missing value, and a row of weight w counts as w rows."""
        if weights is not None and not weights.all():
            rows, weights = (
                np.flatnonzero(weights) if rows is None else rows[weights > 0],
                weights[weights > 0],
            )
        threads = column_threads(len(columns[0])) if len(columns) > 1 else 1
        described = in_threads(lambda block: _described(block, weights), blocks(columns, rows), threads)
        return cls(*np.hstack([np.empty((8, 0)), *described]))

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
        return cls(zeros + weight, zeros, mean, squares, mean, low, high, noise)

    # What overflows here is refused by name when the features are fitted.
    @np.errstate(over="ignore", invalid="ignore")
    def __add__(self, other: "Moments") -> "Moments":
        known = self.known + other.known
        share = other.known / np.where(known > 0, known, 1)
        gap = other.mean - self.mean
        return Moments(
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
            whole += Moments(self.missing, none, self.median, none, self.median, none, none, none)
        deviation = np.sqrt(whole.squares / np.where(whole.known > 0, whole.known, 1))
        return whole.mean, np.where(self.high > self.low + self.noise, deviation, 0.0)


def blocks(arrays: Sequence[np.ndarray], rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """These rows of the arrays, in matrices with a line for each, so that a wide table takes few calls to numpy."""
    for _, same in groupby(arrays, lambda array: array.dtype):
        alike = list(same)
        step = _BLOCK_VALUES // max(1, len(alike[0])) or 1
        for start in range(0, len(alike), step):
            block = alike[start][None] if step == 1 else np.array(alike[start : start + step])
            yield block if rows is None else block.take(rows, axis=1)


def _rounding_noise(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far apart a column's values could be if they all stood for one number."""
    size = np.maximum(-low, high)
    noise = _FLOAT64_NOISE * size
    coarse = np.minimum(_FLOAT32_NOISE * size, 0.5 if values.dtype == np.float32 else 0.01)
    if (near := (low < high) & (high - low <= coarse)).any():
        few = np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0) > 0, axis=0) < _FEW_VALUES
        noise = np.where(near & few, np.maximum(coarse, noise), noise)
    if (tiny := (size > 0) & (size < _CANCELLED)).any():
        # Where nearly equal numbers were subtracted, a few bits are left. A small unit would fill them all.
        bits = np.frexp(values)[0].astype(np.float64) * 2**12
        noise = np.where(tiny & (np.fmax.reduce(abs(bits - bits.round())) < 1e-6), 2 * _CANCELLED, noise)
    return noise


@np.errstate(over="ignore", invalid="ignore")
def _described(block: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The fields of `Moments` for each line of the block."""
    absent, size = np.isnan(block), block.shape[1]
    shares, missing = weights, np.zeros(len(block))
    if absent.any():
        shares = ~absent if weights is None else ~absent * weights
        missing += absent.sum(axis=1) if weights is None else (absent * weights).sum(axis=1)

    def total(values: np.ndarray) -> np.ndarray:
        counted = values if shares is None else np.where(absent, 0, values) * shares
        return counted.sum(axis=1, dtype=np.float64)

    known = np.zeros(len(block)) + (size if shares is None else shares.sum(axis=-1, dtype=np.float64))
    mean = total(block) / np.where(known > 0, known, 1)
    centred = np.subtract(block, mean[:, None], dtype=np.float64)
    low = np.fmin.reduce(block, axis=1, initial=np.inf).astype(np.float64)
    high = np.fmax.reduce(block, axis=1, initial=-np.inf).astype(np.float64)
    noise = np.where(known > 0, _rounding_noise(block.T, low, high), np.inf)
    if len(block) == 1 and missing[0]:
        block, weights = block[:, ~absent[0]], None if weights is None else weights[~absent[0]]
    median = np.nan_to_num(_medians(block, weights)) if block.size else 0 * mean
    return np.array([known, missing, mean, total(np.square(centred, out=centred)), median, low, high, noise])


def _medians(block: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Of a long line, from an even spread of its values. Several times as fast as `np.nanmedian`."""
    step = block.shape[1] // _MOST_SORTED + 1
    ordered = np.sort(block[:, ::step])
    if weights is None:
        counts = ordered.shape[1] - np.isnan(ordered).sum(axis=1)
        places = [(counts - 1) // 2, counts // 2]
    else:
        below = np.cumsum(weights[::step][block[:, ::step].argsort()] * ~np.isnan(ordered), 1, np.float64)
        places = [(below < below[:, -1:] / 2 * edge).sum(axis=1) for edge in (1 - 1e-12, 1 + 1e-12)]
    return (ordered[np.arange(len(block)), places].astype(np.float64) / 2).sum(axis=0)
