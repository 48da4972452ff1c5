"""Standardised features that take no memory."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from worthit.errors import InputError
from worthit.simd import aligned_zeros, frozen, padded
from worthit.training.aliases import Array, Vector
from worthit.training.linear import rows as kernels


@dataclass(frozen=True, eq=False)
class Standardised:
    """Stands for the matrix (raw − shift) · scale. The linear kernels work out each row as they read it.

    `transform` has the type of `raw`, and holds shift and scale. Past the last feature the scale is 0, and the
    shift holds what a row is padded with: the intercept's 1, then zeros.
    """

    raw: Array
    transform: Array

    @classmethod
    def of(cls, X: Any, shift: Vector | float | None = None, scale: Vector | float = 1.0) -> "Standardised":
        """Shift and scale are rounded to the type of X."""
        if isinstance(X, cls):
            return X
        raw = frozen(X, np.float32 if X.dtype == np.float32 else np.float64)
        if shift is None:
            return cls(raw, _identity(raw.shape[1], raw.dtype))
        return cls(raw, _transform(raw.shape[1], raw.dtype, shift, scale))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.raw.dtype

    def __getitem__(self, rows: slice | Array) -> "Standardised":
        return Standardised(
            frozen(self.raw[rows] if isinstance(rows, slice) else self.raw.take(rows, 0)), self.transform
        )

    def widened(self) -> "Standardised":
        """A float64 copy."""
        return Standardised(frozen(self.raw, np.float64), self.transform.astype(np.float64))

    def scores(self, parameters: Vector) -> Array:
        weights = by_score(parameters, self)
        work = aligned_zeros(len(weights) + 4, self.transform.shape[1])
        work[4:, : weights.shape[1]] = weights
        out = np.empty((self.shape[0] + 3, len(weights)))
        kernels.scores(frozen(self.raw), self.transform, work[4:], work[:4], out)
        return out[:-3]


def by_score(parameters: Vector, X: Any) -> Array:
    # The kernels check no bounds.
    if len(parameters) % (X.shape[1] + 1):
        raise InputError(f"{len(parameters)} parameters do not fit rows of {X.shape[1]} features.")
    return np.asarray(parameters, np.float64).reshape(-1, X.shape[1] + 1)


def _transform(width: int, dtype: Any, shift: Vector | float, scale: Vector | float) -> Array:
    transform = aligned_zeros(2, padded(width + 1), dtype)
    transform[0, :width], transform[1, :width], transform[0, width] = shift, scale, 1.0
    return transform


@lru_cache(16)
def _identity(width: int, dtype: Any) -> Array:
    return _transform(width, dtype, 0.0, 1.0)
