"""The inner loop of float32 matrix products, for kernels."""

import numpy as np

from worthit.lanes import load, repeat, spread, store

TILE = 8


def add_tile(
    left: np.ndarray,
    right: np.ndarray,
    index: np.ndarray,
    first: int,
    last: int,
    row: int,
    column: int,
    out: np.ndarray,
    keep: bool,
) -> None:
    """Sets 8 × 16 cells of `out` to those of left[k]ᵀ right[k], k = index[first:last], plus their own if `keep`."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(0.0)
    if keep:
        s0, s1 = load(out, row, column), load(out, row + 1, column)
        s2, s3 = load(out, row + 2, column), load(out, row + 3, column)
        s4, s5 = load(out, row + 4, column), load(out, row + 5, column)
        s6, s7 = load(out, row + 6, column), load(out, row + 7, column)
    for position in range(first, last):
        k = index[np.uint64(position)]
        across = load(right, k, column)
        s0 += spread(left, k, row) * across
        s1 += spread(left, k, row + 1) * across
        s2 += spread(left, k, row + 2) * across
        s3 += spread(left, k, row + 3) * across
        s4 += spread(left, k, row + 4) * across
        s5 += spread(left, k, row + 5) * across
        s6 += spread(left, k, row + 6) * across
        s7 += spread(left, k, row + 7) * across
    store(out, row, column, s0)
    store(out, row + 1, column, s1)
    store(out, row + 2, column, s2)
    store(out, row + 3, column, s3)
    store(out, row + 4, column, s4)
    store(out, row + 5, column, s5)
    store(out, row + 6, column, s6)
    store(out, row + 7, column, s7)
