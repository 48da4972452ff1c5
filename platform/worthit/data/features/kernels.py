"""Compiled loops that fill the matrix of a large table, several times as fast as numpy does."""

import numpy as np

from worthit.compiling import kernel


@kernel
def standardise(
    block: np.ndarray,
    rows: np.ndarray,
    fill: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
) -> None:
    """It overwrites the block."""
    for column in range(block.shape[0]):
        gap, centre, factor = fill[column], mean[column], 1 / scale[column]
        for row in range(block.shape[1]):
            value = block[column, row]
            block[column, row] = ((value if value == value else gap) - centre) * factor
    for row in range(rows.size):
        source = np.uintp(rows[row])
        for column in range(block.shape[0]):
            out[row, column] = block[column, source]


@kernel
def mark(codes: np.ndarray, rows: np.ndarray, places: np.ndarray, first: int, out: np.ndarray) -> None:
    """Writes a 1 for each of these rows whose category has a place."""
    for row in range(rows.size):
        place = places[np.uintp(codes[np.uintp(rows[row])])]
        if place >= 0:
            out[row, np.uintp(first + place)] = 1
