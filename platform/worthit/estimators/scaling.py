"""Brings features to a common scale, without copying dense ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from worthit.compiling import kernel
from worthit.data.features.moments import Moments
from worthit.errors import InputError
from worthit.simd import frozen
from worthit.training import Array, Batch, Vector
from worthit.training.linear.column_sums import column_sums
from worthit.training.linear.standardised import Standardised

# A sparse column that lies this many deviations from 0 is stored in nearly every row, so centring fills in little.
_FAR = 4
_SAMPLE_ROWS = 256


@dataclass(frozen=True, eq=False)
class Scaling:
    """Features become (x − shift) · scale.

    Dense ones are standardised, and a constant one becomes 0. Centring would fill in a sparse matrix, and dividing
    by a rare word's deviation would blow it up, so sparse columns are only divided by their largest size where that
    is above 1; all but the `centred` ones, such as a year.
    """

    shift: Vector | float = 0.0
    scale: Vector | float = 1.0
    # Of all the columns, or of the centred ones.
    moments: Moments | None = None
    centred: Array | None = None

    def including(self, batch: Batch, standardize: bool) -> "Scaling":
        """The scaling of the rows seen so far and these. Reading them also checks that they are finite."""
        if not standardize:
            assert_all_finite(batch.X, input_name="X")
            return self
        # The first rows decide whether the scaling is that of dense or of sparse features.
        if self.centred is None and (self.moments or not batch.is_sparse):
            X = batch.X.toarray() if batch.is_sparse else batch.X
            moments = moments_of(replace(batch, X=X), "X", self.moments)
            # In the type of X, as the kernels use them.
            shift, scale = (part.astype(X.dtype).astype(np.float64) for part in standardising(moments))
            return Scaling(shift, scale, moments)
        return self._including_sparse(
            batch if batch.is_sparse else replace(batch, X=sparse.csr_matrix(batch.X))
        )

    def _including_sparse(self, batch: Batch) -> "Scaling":
        X, scale = batch.X, self.scale
        if _count_beyond_one(frozen(X.data)):
            assert_all_finite(X.data, input_name="X")
            largest = np.ones(X.shape[1])
            _raise_to_largest(frozen(X.data), frozen(X.indices), largest)
            scale = np.minimum(scale, 1 / largest)
        centred = _far_columns(batch) if self.centred is None else self.centred
        if not centred.size:
            return Scaling(scale=scale, centred=centred)
        moments = moments_of(replace(batch, X=X[:, centred].toarray()), "X", self.moments)
        shift, scale = np.zeros(X.shape[1]), scale * np.ones(X.shape[1])
        shift[centred], scale[centred] = standardising(moments)
        return Scaling(shift, scale, moments, centred)

    def widening(self, newer: "Scaling") -> "Scaling":
        """This scaling, except for columns that were constant until now. No row seen so far changes."""
        was_constant = np.equal(self.scale, 0)
        scale = np.where(was_constant, newer.scale, self.scale) if was_constant.any() else self.scale
        return replace(newer, shift=self.shift, scale=scale)

    def apply(self, X: Any, lazily: bool) -> Any:
        """`lazily` allows a view that only the linear models can read."""
        if not sparse.issparse(X):
            return Standardised.of(X, self.shift, self.scale) if lazily else (X - self.shift) * self.scale
        if self.moments and self.centred is None:
            return self.apply(X.toarray(), lazily)
        if self.moments:
            X = X - sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(self.shift)
        if isinstance(self.scale, float):
            return X
        return type(X)((X.data * self.scale.astype(X.dtype)[X.indices], X.indices, X.indptr), shape=X.shape)


def moments_of(batch: Batch, name: str, earlier: Moments | None) -> Moments:
    """Of a dense matrix and the rows before it, in one compiled pass."""
    X, weight = batch.X, batch.total_weight
    # Differences from a real row stay small, where sums of raw squares would lose the spread of, say, timestamps.
    origin = X[0].astype(np.float64)
    sums = column_sums(replace(batch, X=Standardised.of(X, origin)))
    if not np.isfinite(sums).all():
        assert_all_finite(X, input_name=name)
        raise InputError(f"{name} holds values beyond 1e150, whose squares overflow. Scale them down.")
    mean, squares = origin + sums[0] / weight, np.maximum(sums[1] - sums[0] ** 2 / weight, 0)
    moments = Moments.of_sums(X, weight, mean, squares)
    return moments if earlier is None else earlier + moments


def standardising(moments: Moments) -> tuple[Vector, Vector]:
    """The mean, and one over the deviation: 0 for a constant."""
    mean, deviation = moments.filled()
    return mean, 1 / np.where(deviation > 0, deviation, np.inf)


def _far_columns(batch: Batch) -> Array:
    """By a sample: the columns that vary, but are stored in nearly every row and far from 0 or tiny."""
    sample = batch.spread(_SAMPLE_ROWS)
    columns, counts = np.unique(sample.X.indices, return_counts=True)
    columns = columns[counts > 0.9 * len(sample)]
    if not columns.size or len(sample) < 5:
        return columns[:0]
    moments = moments_of(replace(sample, X=sample.X[:, columns].toarray()), "X", None)
    deviation = np.sqrt(moments.squares / moments.known)
    return columns[(deviation > 0) & ((abs(moments.mean) > _FAR * deviation) | (deviation < 1e-3))]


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
