"""How the dense kernels read rows, and their arithmetic on four rows at a time."""

from typing import Any

from worthit.compiling import kernel
from worthit.lanes import four_totals, read, repeat_as, write
from worthit.simd import LANES, across, as_element, per_line, pointer, prefetch
from worthit.training.aliases import Array, Vector

Pointer = Any
Four = tuple[Any, Any, Any, Any]


def _standardise(
    j: int, raw: Pointer, count: int, shift: Pointer, scale: Pointer, factor: float, row: Pointer
) -> None:
    origin, spread = shift[j], scale[j]
    row[j] = factor * ((as_element(row, raw[j]) - origin) * spread if j < count else as_element(row, origin))


def load_row(X: Array, index: int, transform: Array, factor: float, row: Pointer) -> None:
    """Writes a standardised row, then the intercept's 1, then zeros, all times the factor."""
    count, width = X.shape[1], transform.shape[1]
    shift, scale = pointer(transform, 0), pointer(transform, width)
    across(
        _standardise, width, (pointer(X, index * count), count, shift, scale, as_element(row, factor), row)
    )


def prefetch_row(X: Array, index: int) -> None:
    count = X.shape[1]
    start, j = pointer(X, index * count), 0
    while j < count:
        prefetch(pointer(start, j))
        j += per_line(X)
    prefetch(pointer(start, count - 1))


def tail_start(X: Array, rows: int) -> int:
    return max(X.size - rows * X.shape[1] - LANES, 0)


def copy_tail(X: Array, rows: int, tail: Pointer) -> None:
    """Whole lanes run past the end of a row into the next, so the last rows are read from a copy with room after it.

    To be read `rows` at a time, `tail` needs twice that many and 2 · LANES more. What lies past a row's end is
    finite, and is multiplied by 0.
    """
    first = tail_start(X, rows)
    for j in range(X.size - first):
        tail[j] = pointer(X, first)[j]


def rows_at(X: Array, index: int, rows: int, tail: Pointer) -> Pointer:
    first, start = tail_start(X, rows), index * X.shape[1]
    return pointer(X, start) if start < first else pointer(tail, start - first)


def four_dots(weights: Pointer, rows: Four, width: int) -> Four:
    a = b = c = d = repeat_as(weights, 0.0)
    for j in range(0, width, LANES):
        weight = read(weights, j)
        a, b = a + weight * read(rows[0], j), b + weight * read(rows[1], j)
        c, d = c + weight * read(rows[2], j), d + weight * read(rows[3], j)
    return four_totals(a, b, c, d)


def add_four(into: Pointer, factors: Four, rows: Four, width: int) -> None:
    a, b = repeat_as(into, factors[0]), repeat_as(into, factors[1])
    c, d = repeat_as(into, factors[2]), repeat_as(into, factors[3])
    for j in range(0, width, LANES):
        partial = read(into, j) + a * read(rows[0], j) + b * read(rows[1], j)
        write(into, j, partial + c * read(rows[2], j) + d * read(rows[3], j))


def four_from(start: Pointer, stride: int) -> Four:
    return start, pointer(start, stride), pointer(start, 2 * stride), pointer(start, 3 * stride)


@kernel
def scores(X: Array, transform: Array, weights: Array, rows: Array, out: Array) -> None:
    """Fills `out`, which has three spare rows, with X w + b in float64."""
    width = rows.shape[1]
    for start in range(0, len(X), 4):
        for i in range(min(4, len(X) - start)):
            load_row(X, start + i, transform, 1.0, pointer(rows, i * width))
        for k in range(len(weights)):
            dots = four_dots(pointer(weights, k * width), four_from(pointer(rows, 0), width), width)
            out[start, k], out[start + 1, k], out[start + 2, k], out[start + 3, k] = dots


@kernel
def design(X: Array, transform: Array, factors: Vector, out: Array) -> None:
    for i in range(len(X)):
        load_row(X, i, transform, factors[i], pointer(out, i * out.shape[1]))
