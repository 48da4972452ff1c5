"""Standardised features that take no memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from worthit.simd import aligned_zeros, padded
from worthit.training.aliases import Array, Vector


@dataclass(frozen=True, eq=False)
class Standardised:
    """Stands for the matrix (raw − shift) · scale. The linear kernels work out each row as they read it.

    `transform` holds shift and scale, padded so that a row of zeros gains the intercept's 1 and then zeros.
    """

    raw: Array
    transform: Array

    @classmethod
    def of(cls, X: Any, shift: Vector | float = 0.0, scale: Vector | float = 1.0) -> "Standardised":
        if isinstance(X, cls):
            return X
        raw = np.ascontiguousarray(X, dtype=np.float32 if X.dtype == np.float32 else np.float64)
        width = raw.shape[1]
        transform = aligned_zeros(2, padded(width + 1))
        transform[0, :width], transform[1, :width] = shift, scale
        transform[:, width] = -1.0, 1.0
        return cls(raw, transform)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.raw.dtype

    def __getitem__(self, rows: slice | Array) -> "Standardised":
        return Standardised(
            self.raw[rows] if isinstance(rows, slice) else self.raw.take(rows, 0), self.transform
        )
