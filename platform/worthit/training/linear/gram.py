"""AᵀA for the rows A of `design`, with products in float32 and their sum in float64.

On narrow rows this is several times faster than BLAS, and each block is used while it is in cache.
"""

import numpy as np

from worthit.compiling import kernel
from worthit.compiling.tiles import TILE, add_tile
from worthit.lanes import LANES, aligned_zeros
from worthit.simd import across, frozen, pointer
from worthit.training.aliases import Array, Vector
from worthit.training.linear.rows import Pointer, load_row, prefetch_row
from worthit.training.linear.standardised import Standardised

_BLOCK_ROWS = 128


def gram(X: Standardised, factors: Vector) -> Array:
    size, width = X.shape[1] + 1, X.transform.shape[1]
    block, products = aligned_zeros(_BLOCK_ROWS, width), aligned_zeros(width, width)
    total = np.zeros((width, width))
    _gram(X.raw, X.transform, frozen(factors, np.float64), np.arange(_BLOCK_ROWS), block, products, total)
    return total[:size, :size]


def _add(j: int, total: Pointer, products: Pointer) -> None:
    total[j] += products[j]


@kernel
def _gram(
    X: Array, transform: Array, factors: Vector, index: Array, block: Array, products: Array, total: Array
) -> None:
    size, width = X.shape[1] + 1, len(total)
    for start in range(0, len(X), _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, len(X) - start)
        for i in range(count):
            prefetch_row(X, start + i + _BLOCK_ROWS // 4)
            load_row(X, start + i, transform, pointer(factors, start)[i], pointer(block, i * width))
        for column in range(0, width, LANES):
            for row in range(column, size, TILE):
                add_tile(block, block, index, 0, count, row, column, products, False)
        across(_add, width * width, (pointer(total, 0), pointer(products, 0)))
    for row in range(size):
        for column in range(row):
            total[column, row] = total[row, column]
