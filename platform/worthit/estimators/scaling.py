"""Brings features to a common scale, without copying dense ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from worthit.compiling import kernel
from worthit.errors import InputError
from worthit.simd import across, aligned_zeros, pointer
from worthit.training import Array, ArraySource, Batch, LocalWorkers, Vector
from worthit.training.linear.passes import targets
from worthit.training.linear.rows import prefetch_row
from worthit.training.linear.standardised import Standardised, frozen


@dataclass(frozen=True, eq=False)
class Moments:
    """The weighted sums of each column's differences from `origin`, and of their squares.

    Differences from a real row stay small, where sums of raw squares would lose the spread of, say, timestamps.
    """

    origin: Vector
    sums: Array
    weight: float

    @classmethod
    def of(cls, batch: Batch, earlier: "Moments | None") -> "Moments":
        origin = earlier.origin if earlier else batch.X[0].astype(np.float64)
        shifted = Batch(Standardised.of(batch.X, origin), batch.y, batch.weights)
        sums = LocalWorkers(ArraySource(shifted).shards()).total(_sums)[:, : len(origin)]
        if not np.isfinite(sums).all():
            assert_all_finite(batch.X, input_name="X")
            raise InputError("X holds values beyond 1e150, whose squares overflow. Scale them down.")
        return cls(origin, sums, batch.total_weight).after(earlier)

    @classmethod
    def of_target(cls, batch: Batch, earlier: "Moments | None") -> "Moments":
        origin = earlier.origin if earlier else batch.y[:1].astype(np.float64)
        sums = np.array(_target_sums(*targets(batch), origin[0]))[:, None]
        if not np.isfinite(sums).all():
            assert_all_finite(batch.y, input_name="y")
            raise InputError("y holds values beyond 1e150, whose squares overflow. Scale them down.")
        return cls(origin, sums, batch.total_weight).after(earlier)

    def after(self, earlier: "Moments | None") -> "Moments":
        return (
            Moments(self.origin, self.sums + earlier.sums, self.weight + earlier.weight) if earlier else self
        )

    def standardising(self) -> tuple[Vector, Vector]:
        """The mean, and one over the standard deviation (or 1, for a constant)."""
        offset, square = self.sums / self.weight
        variance = square - offset * offset
        return self.origin + offset, np.where(variance > 0, variance, 1.0) ** -0.5


@dataclass(frozen=True, eq=False)
class Scaling:
    """Features become (x − shift) · scale.

    Dense ones are standardised. Centring would fill in a sparse matrix, and dividing by a rare word's deviation
    would blow it up, so sparse columns are only divided by their largest size where that is above 1.
    """

    shift: Vector | float = 0.0
    scale: Vector | float = 1.0
    moments: Moments | None = None

    def including(self, batch: Batch, standardize: bool) -> "Scaling":
        """The scaling of the rows seen so far and these. Reading them also checks that they are finite."""
        if not batch.is_sparse:
            moments = Moments.of(batch, self.moments)
            # In the type of X, as the kernels use them.
            shift, scale = (part.astype(batch.X.dtype).astype(np.float64) for part in moments.standardising())
            return Scaling(shift, scale, moments) if standardize else self
        if not _count_beyond_one(frozen(batch.X.data)):
            return self
        assert_all_finite(batch.X.data, input_name="X")
        if not standardize or self.moments:
            return self
        largest = np.ones(batch.X.shape[1])
        _raise_to_largest(frozen(batch.X.data), frozen(batch.X.indices), largest)
        return Scaling(scale=np.minimum(self.scale, 1 / largest))

    def apply(self, X: Any, lazily: bool) -> Any:
        """`lazily` allows a view that only the linear models can read."""
        if hasattr(X, "indptr"):
            if self.moments:
                return self.apply(X.toarray(), lazily)
            if isinstance(self.scale, float):
                return X
            return type(X)(
                (X.data * self.scale.astype(X.dtype)[X.indices], X.indices, X.indptr), shape=X.shape
            )
        return Standardised.of(X, self.shift, self.scale) if lazily else (X - self.shift) * self.scale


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
def _target_sums(y: Vector, weights: Vector, origin: float) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(y)):
        weighted = (y[i] - origin) * (weights[i] if len(weights) else 1.0)
        total += weighted
        squares += weighted * (y[i] - origin)
    return total, squares


@kernel
def _count_beyond_one(values: Array) -> int:
    """NaN counts too."""
    beyond = 0
    for i in range(len(values)):
        beyond += not abs(values[i]) <= 1.0
    return beyond


@kernel
def _raise_to_largest(values: Array, columns: Array, largest: Vector) -> None:
    for i in range(len(values)):
        if abs(values[i]) > 1.0:
            largest[columns[i]] = max(largest[columns[i]], abs(values[i]))
