"""The summed cost of dense rows and its gradient, in one read of X.

Products are taken in the type of X. Costs are float64, and the partial sums are moved into float64 as they go.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.lanes import four_totals, read, repeat_as, write
from worthit.simd import LANES, across, padded, per_line, pointer, prefetch
from worthit.training.aliases import Array, Vector
from worthit.training.linear.rows import Four, Pointer, add_four, copy_tail, four_dots, four_from, rows_at

# In rows. A float32 sum of this many still has six digits.
_FLUSH_EVERY = 256


def block_rows(width: int, itemsize: int) -> int:
    """As many rows as stay in the first-level cache between their two uses."""
    return max(4, min(64, 8192 // (width * itemsize) // 4 * 4))


def _prefetch_four_lanes(coming: Pointer, j: int) -> None:
    for line in range(4 * LANES // per_line(coming)):
        prefetch(pointer(coming, 4 * j + line * per_line(coming)))


def _score_and_add(
    weights: Pointer, rows: Four, sums: Pointer, slopes: Pointer, earlier: Four, shift: Pointer, width: int,
    coming: Pointer,
) -> None:  # fmt: skip
    """Adds four earlier rows times their slopes to the sums, and puts the scores of `rows` in the slopes' place.

    In one loop, so that the arithmetic on rows that are in cache fills the wait for those that are not.
    """
    a = b = c = d = repeat_as(weights, 0.0)
    p, q = repeat_as(sums, slopes[0]), repeat_as(sums, slopes[1])
    r, s = repeat_as(sums, slopes[2]), repeat_as(sums, slopes[3])
    for j in range(0, width, LANES):
        _prefetch_four_lanes(coming, j)
        weight, origin = read(weights, j), read(shift, j)
        a, b = a + weight * (read(rows[0], j) - origin), b + weight * (read(rows[1], j) - origin)
        c, d = c + weight * (read(rows[2], j) - origin), d + weight * (read(rows[3], j) - origin)
        partial = p * (read(earlier[0], j) - origin) + q * (read(earlier[1], j) - origin)
        partial = partial + r * (read(earlier[2], j) - origin) + s * (read(earlier[3], j) - origin)
        # Added last, so that the next four rows need not wait for these.
        write(sums, j, read(sums, j) + partial)
    slopes[0], slopes[1], slopes[2], slopes[3] = four_totals(a, b, c, d)


def _prepare(X: Array, transform: Array, parameters: Array, work: Array) -> tuple[Pointer, Pointer, Pointer]:
    """Lays out the scaled weights, the partial sums and the tail in `work`, which starts as zeros."""
    (outputs, count), width = parameters.shape, work.shape[1]
    for k in range(outputs):
        for j in range(count - 1):
            work[k, j] = parameters[k, j] * transform[1, j]
    tail = pointer(work, 2 * outputs * width)
    copy_tail(X, block_rows(width, X.itemsize), tail)
    return pointer(work, 0), pointer(work, outputs * width), tail


def _flush(sums: Pointer, width: int, transform: Array, gradient: Array) -> None:
    for k in range(len(gradient)):
        arguments = (pointer(sums, k * width), pointer(transform, transform.shape[1]))
        across(_move, width, (*arguments, pointer(gradient, k * gradient.shape[1]), gradient.shape[1] - 1))


def _move(j: int, sums: Pointer, scale: Pointer, gradient: Pointer, count: int) -> None:
    if j < count:
        gradient[j] += np.float64(sums[j]) * scale[j]
    sums[j] = 0.0


@cache
def one_score(cost: Callable[..., Any]) -> Callable[..., float]:
    def weighted_cost(
        i: int, slopes: Pointer, intercept: float, y: Pointer, weights: Pointer, weighted: bool, count: int
    ) -> tuple[float, float]:
        loss, slope = cost(slopes[i] + intercept, y[i] if i < count else 0.0)
        weight = weights[i] if weighted & (i < count) else 1.0
        # Not in the return statement, which Python 3.12 would copy into each branch, and LLVM then not vectorise.
        loss, slope = (weight * loss, weight * slope) if i < count else (0.0, 0.0)
        slopes[i] = slope
        return loss, slope

    def loss_gradient(
        X: Array, transform: Array, y: Vector, row_weights: Vector, parameters: Array, work: Array, buffer: Array,
        gradient: Array,
    ) -> float:  # fmt: skip
        weights, sums, tail = _prepare(X, transform, parameters, work)
        features, width, shift, slopes = X.shape[1], work.shape[1], pointer(transform, 0), pointer(buffer, 0)
        block, loss, pending = block_rows(width, X.itemsize), 0.0, 0
        first = rows_at(X, 0, block, tail)
        # A block's slopes are added in the round after the one that scores it, so there is one round more.
        for start in range(0, len(X) + block, block):
            count, earlier = min(block, len(X) - start), first
            if count > 0:
                first = rows_at(X, start, block, tail)
            coming = pointer(X, (start + block) * features + 512)
            for i in range(0, block, 4):
                at = i * features
                rows, scored = (
                    four_from(pointer(first, at), features),
                    four_from(pointer(earlier, at), features),
                )
                _score_and_add(
                    weights, rows, sums, pointer(slopes, i), scored, shift, width, pointer(coming, at)
                )
            targets = (pointer(y, start), pointer(row_weights, start), len(row_weights) > 0, count)
            cost_sum, slope_sum = across(
                weighted_cost, padded(block), (slopes, parameters[0, features], *targets)
            )
            loss += cost_sum
            gradient[0, features] += slope_sum
            pending += block
            if pending >= _FLUSH_EVERY or count <= 0:
                _flush(sums, width, transform, gradient)
                pending = 0
        return loss

    return kernel(loss_gradient)


def _centre(rows: Four, shift: Pointer, width: int, into: Four, coming: Pointer) -> None:
    for j in range(0, width, LANES):
        _prefetch_four_lanes(coming, j)
        origin = read(shift, j)
        write(into[0], j, read(rows[0], j) - origin)
        write(into[1], j, read(rows[1], j) - origin)
        write(into[2], j, read(rows[2], j) - origin)
        write(into[3], j, read(rows[3], j) - origin)


@cache
def score_per_class(cost: Callable[..., Any]) -> Callable[..., float]:
    def loss_gradient(
        X: Array, transform: Array, y: Vector, row_weights: Vector, parameters: Array, work: Array, buffer: Array,
        gradient: Array,
    ) -> float:  # fmt: skip
        weights, sums, tail = _prepare(X, transform, parameters, work)
        outputs, features, width = len(parameters), X.shape[1], work.shape[1]
        rows = four_from(pointer(work, (len(work) - 4) * width), width)
        slopes, loss = four_from(pointer(buffer, 0), padded(outputs)), 0.0
        for start in range(0, len(X), 4):
            coming = pointer(X, (start + 4) * features + 512)
            raw = four_from(rows_at(X, start, block_rows(width, X.itemsize), tail), features)
            _centre(raw, pointer(transform, 0), width, rows, coming)
            for k in range(outputs):
                dots, intercept = four_dots(pointer(weights, k * width), rows, width), parameters[k, features]
                slopes[0][k], slopes[1][k] = dots[0] + intercept, dots[1] + intercept
                slopes[2][k], slopes[3][k] = dots[2] + intercept, dots[3] + intercept
            for i in range(4):
                row, weight = pointer(buffer, i * padded(outputs)), 0.0
                if start + i < len(X):
                    weight = row_weights[start + i] if len(row_weights) else 1.0
                    loss += weight * cost(row, outputs, y[start + i])
                for k in range(0 if weight == 1.0 else outputs):
                    row[k] *= weight
            for k in range(outputs):
                factors = (slopes[0][k], slopes[1][k], slopes[2][k], slopes[3][k])
                add_four(pointer(sums, k * width), factors, rows, width)
                gradient[k, features] += factors[0] + factors[1] + factors[2] + factors[3]
            if (start + 4) % _FLUSH_EVERY == 0 or start + 4 >= len(X):
                _flush(sums, width, transform, gradient)
        return loss

    return kernel(loss_gradient)
