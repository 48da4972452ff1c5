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
    # Each row's place in its source, where a solver is told it.
    ids: Array | None = None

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
        X = (
            _view(self.X, rows)
            if self.is_sparse and isinstance(rows, slice) and not rows.step
            else self.X[rows]
        )
        return replace(
            self, X=X, y=self.y[rows], weights=weights, ids=None if self.ids is None else self.ids[rows]
        )

    def spread(self, count: int) -> Self:
        """At most `count` rows, from all over the batch, and the same ones each time."""
        if count >= len(self):
            return self
        import numpy as np

        # One row from each equal stretch, at a place that follows no period of the data.
        stretch = np.arange(count)
        within = (stretch * 40503 & 65535) / 65536
        return self.take(((stretch + within) * (len(self) / count)).astype(np.intp))


def _view(X: Any, rows: slice) -> Any:
    """Consecutive rows of a CSR matrix. scipy would copy them, both in slicing and in its constructor."""
    start, stop, _ = rows.indices(X.shape[0])
    first, last = X.indptr[start], X.indptr[stop]
    part = type(X)((stop - start, X.shape[1]), dtype=X.dtype)
    part.data, part.indices = X.data[first:last], X.indices[first:last]
    part.indptr = X.indptr[start : stop + 1] - first
    return part
