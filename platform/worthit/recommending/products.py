"""The matrix products that factor models spend their time in."""

import numpy as np

from worthit.compiling import kernel
from worthit.compiling.tiles import TILE, add_tile
from worthit.lanes import LANES, aligned, load, total
from worthit.recommending.rows import Rows


def squared_errors(
    rows: Rows, own: np.ndarray, fixed: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each row r, Σ weights[c] (own[r]·fixed[c] + offsets[c] − value)² over its entries."""
    errors = np.empty(len(rows), np.float32)
    arguments = (aligned(own), aligned(fixed), offsets.astype(np.float32), weights.astype(np.float32), errors)
    rows.in_shares(lambda first, last: _squared_errors(*rows.arrays, *arguments, first, last))
    return errors


@kernel
def _squared_errors(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    own: np.ndarray,
    fixed: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    errors: np.ndarray,
    first: int,
    last: int,
) -> None:
    for row in range(first, last):
        error = np.float32(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint32(columns[entry])
            residual = dot(own, row, fixed, columns[entry]) + offsets[column] - values[entry]
            error += weights[column] * residual * residual
        errors[row] = error


def dot(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> float:
    product = load(left, left_row, 0) * load(right, right_row, 0)
    for block in range(1, left.shape[1] // LANES):
        product += load(left, left_row, block * LANES) * load(right, right_row, block * LANES)
    return total(product)


def pair_products(
    left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    """left[i]·right[j] for each pair of rows of two aligned matrices."""
    for matrix, rows in ((left, left_rows), (right, right_rows)):
        if len(rows) and not 0 <= np.min(rows) <= np.max(rows) < len(matrix):
            raise IndexError(
                f"Rows from {np.min(rows)} to {np.max(rows)} were asked of a matrix of {len(matrix)}."
            )
    products = np.empty(len(left_rows), np.float32)
    _pair_products(
        left,
        right,
        np.require(left_rows, np.int32, ["C", "W"]),
        np.require(right_rows, np.int32, ["C", "W"]),
        products,
    )
    return products


@kernel
def _pair_products(
    left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray, products: np.ndarray
) -> None:
    for pair in range(len(products)):
        products[pair] = dot(left, left_rows[pair], right, right_rows[pair])


@kernel
def dense_product(left: np.ndarray, right: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    """out = left[index]ᵀ right[index], for aligned matrices."""
    for column in range(0, right.shape[1], LANES):
        for row in range(0, left.shape[1], TILE):
            add_tile(left, right, index, 0, len(index), row, column, out, False)


def add_sparse_product(left: Rows, right: Rows, first: int, last: int, out: np.ndarray) -> None:
    """out += left[first:last] right"""
    _add_sparse_product(left.starts[first : last + 1], left.columns, left.values, *right.arrays, out)


@kernel
def _add_sparse_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    right_starts: np.ndarray,
    right_columns: np.ndarray,
    right_values: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(starts) - 1):
        sums = out[row]
        for entry in range(starts[row], starts[row + 1]):
            link, weight = columns[entry], values[entry]
            for other in range(np.uint64(right_starts[link]), np.uint64(right_starts[link + 1])):
                sums[np.uint32(right_columns[other])] += weight * right_values[other]
