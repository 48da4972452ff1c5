"""The sums from which dense columns' means and deviations follow."""

from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.simd import across, aligned_zeros, frozen, pointer
from worthit.training.aliases import Array, Vector
from worthit.training.array_source import ArraySource
from worthit.training.batch import Batch
from worthit.training.linear.passes import targets
from worthit.training.linear.rows import prefetch_row
from worthit.training.local_workers import LocalWorkers
from worthit.training.objective import SMALL_VALUES


def column_sums(batch: Batch) -> Array:
    """For `Standardised` rows: the weighted sums of each column less its shift, and of the squares of that."""
    X = batch.X
    if X.raw.size <= SMALL_VALUES:
        # Too few to be worth compiling for.
        weights = np.ones(len(batch)) if batch.weights is None else batch.weights
        with np.errstate(all="ignore"):
            centred = np.subtract(X.raw, X.transform[0, : X.shape[1]], dtype=np.float64)
            return np.array([weights @ centred, weights @ np.square(centred, out=centred)])
    if X.shape[1] == 1:
        return np.array(_one_column(X.raw.reshape(-1), targets(batch)[1], float(X.transform[0, 0])))[:, None]
    return LocalWorkers(ArraySource(batch).shards()).total(_sums)[:, : X.shape[1]]


def _sums(batch: Batch) -> Array:
    sums = aligned_zeros(2, batch.X.transform.shape[1])
    _add_moments(frozen(batch.X.raw), batch.X.transform, targets(batch)[1], sums)
    return sums


def _add_rows(j: int, rows: Any, count: int, origin: Any, weights: Any, sums: Any, squares: Any) -> None:
    a = b = c = d = start = np.float64(origin[j])
    if j < count:
        a, b, c, d = (
            np.float64(rows[0][j]),
            np.float64(rows[1][j]),
            np.float64(rows[2][j]),
            np.float64(rows[3][j]),
        )
    a, b, c, d = a - start, b - start, c - start, d - start
    wa, wb, wc, wd = weights[0] * a, weights[1] * b, weights[2] * c, weights[3] * d
    sums[j] += wa + wb + wc + wd
    squares[j] += wa * a + wb * b + wc * c + wd * d


def _row(X: Array, weights: Vector, i: int) -> tuple[Any, float]:
    prefetch_row(X, i + 4 + 1024 // X.shape[1])
    if i >= len(X):
        return pointer(X, 0), 0.0
    return pointer(X, i * X.shape[1]), pointer(weights, i)[0] if len(weights) else 1.0


@kernel(fastmath={"contract"})
def _add_moments(X: Array, transform: Array, weights: Vector, sums: Array) -> None:
    width = transform.shape[1]
    for i in range(0, len(X), 4):
        a, b, c, d = (
            _row(X, weights, i),
            _row(X, weights, i + 1),
            _row(X, weights, i + 2),
            _row(X, weights, i + 3),
        )
        rows, shares = (a[0], b[0], c[0], d[0]), (a[1], b[1], c[1], d[1])
        across(
            _add_rows,
            width,
            (rows, X.shape[1], pointer(transform, 0), shares, pointer(sums, 0), pointer(sums, width)),
        )


@kernel
def _one_column(y: Vector, weights: Vector, origin: float) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(y)):
        weighted = (y[i] - origin) * (weights[i] if len(weights) else 1.0)
        total += weighted
        squares += weighted * (y[i] - origin)
    return total, squares
