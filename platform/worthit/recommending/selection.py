"""The best few columns of each row of a matrix that is never held whole."""

from collections.abc import Callable

import numpy as np

from worthit.compiling import kernel
from worthit.lanes import LANES, aligned_zeros, any_above, load
from worthit.recommending.rows import Rows

# Fills the first rows of a buffer with the rows `first` to `last` of the matrix.
Fill = Callable[[int, int, np.ndarray], None]

_BUFFER_CELLS = 2**17


def best_columns(
    fill: Fill, width: int, excluded: Rows, n: int, allowed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `excluded`, the n other columns with the highest scores, best first, and those scores.

    Equal scores come in the order of their columns. Where there are fewer than n, the rest are -1 and -inf.
    With the mask `allowed`, no other column is taken.
    """
    columns = np.full((len(excluded), n), -1, np.int32)
    scores = np.full((len(excluded), n), -np.inf, np.float32)
    height = min(max(_BUFFER_CELLS // width // LANES, 1), 16) * LANES
    penalty = None if allowed is None else np.where(allowed, 0, -np.inf).astype(np.float32)

    def select(first: int, last: int) -> None:
        buffer = aligned_zeros(height, width)
        for start in range(first, last, height):
            stop = min(start + height, last)
            fill(start, stop, buffer)
            buffer[:, width:] = -np.inf
            if penalty is not None:
                buffer[:, :width] += penalty
            starts = excluded.starts[start : stop + 1]
            _select(buffer, starts, excluded.columns, columns[start:stop], scores[start:stop])

    excluded.in_shares(select, row_cost=width // 100)
    return columns, scores


@kernel
def _select(
    buffer: np.ndarray, starts: np.ndarray, excluded: np.ndarray, columns: np.ndarray, scores: np.ndarray
) -> None:
    """Keeps each row's best in a heap with the worst on top, and skips 16 scores at a time if none beats that."""
    n = scores.shape[1]
    for row in range(len(scores)):
        for entry in range(starts[row], starts[row + 1]):
            buffer[row, excluded[entry]] = -np.inf
        kept, heap = columns[row], scores[row]
        worst = heap[0]
        for block in range(0, buffer.shape[1], LANES):
            if any_above(load(buffer, row, block), worst):
                for column in range(block, block + LANES):
                    if buffer[row, column] > worst:
                        _replace_worst(heap, kept, n, buffer[row, column], column)
                        worst = heap[0]
        for size in range(n - 1, 0, -1):
            score, column = heap[size], kept[size]
            heap[size], kept[size] = heap[0], kept[0]
            _replace_worst(heap, kept, size, score, column)


def _replace_worst(heap: np.ndarray, kept: np.ndarray, size: int, score: float, column: int) -> None:
    place, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _is_worse(heap[child + 1], kept[child + 1], heap[child], kept[child])
        if not _is_worse(heap[child], kept[child], score, column):
            break
        heap[place], kept[place] = heap[child], kept[child]
        place, child = child, 2 * child + 1
    heap[place], kept[place] = score, column


def _is_worse(score: float, column: int, other_score: float, other_column: int) -> bool:
    return (score < other_score) | ((score == other_score) & (column > other_column))
