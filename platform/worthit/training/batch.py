"""Examples, a few or many at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from worthit.training.aliases import Array


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of features with their targets and, optionally, weights.

    For a table, `X` is a C-ordered float32 or float64 matrix, or a scipy CSR one, and `y` holds numbers or class
    indices. Other models may put in both whatever can be indexed by rows, such as images or (user, item) pairs.
    """

    X: Any
    y: Array
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.X, "indptr")

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum(dtype=float))

    def take(self, rows: slice | Array) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights)
