"""Plain stochastic descent on dense rows, four steps to each read and write of the weights.

A step adds a multiple a of its row to the weights, and so changes a later row's score by a times the product of the
two rows. With the six products among four rows, their four steps follow from scalars alone, and the result is
exactly that of taking them one by one. The weights are kept as `scale` times a vector, so the penalty is one
multiplication.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from worthit.compiling import kernel
from worthit.lanes import four_totals, read, repeat_as, total, write
from worthit.simd import LANES, padded, per_line, pointer, prefetch
from worthit.training.aliases import Array, Vector
from worthit.training.linear.dense import damping
from worthit.training.linear.rows import (
    Four,
    Pointer,
    add_four,
    copy_tail,
    four_dots,
    four_from,
    rows_at,
    tail_start,
)
from worthit.training.steps import Schedule, rate_at


def _gather(
    raw: Four, coming: Four, transform: Array, width: int, rows: Four
) -> tuple[Four, tuple[Any, ...]]:
    """Standardises four rows. Returns their squared lengths, and their products in the order 01 02 12 03 13 23."""
    shift, scale = pointer(transform, 0), pointer(transform, transform.shape[1])
    aa = bb = cc = dd = ab = ac = bc = ad = bd = cd = repeat_as(shift, 0.0)
    for j in range(0, width, LANES):
        for line in range(LANES // per_line(shift)):
            _prefetch_each(coming, j + line * per_line(shift))
        origin, factor = read(shift, j), read(scale, j)
        a, b = (read(raw[0], j) - origin) * factor, (read(raw[1], j) - origin) * factor
        c, d = (read(raw[2], j) - origin) * factor, (read(raw[3], j) - origin) * factor
        write(rows[0], j, a)
        write(rows[1], j, b)
        write(rows[2], j, c)
        write(rows[3], j, d)
        aa, bb, cc, dd = aa + a * a, bb + b * b, cc + c * c, dd + d * d
        ab, ac, bc, ad, bd, cd = ab + a * b, ac + a * c, bc + b * c, ad + a * d, bd + b * d, cd + c * d
    _prefetch_each(coming, width - 1)
    some = four_totals(ab, ac, bc, ad)
    return four_totals(aa, bb, cc, dd), (some[0], some[1], some[2], some[3], total(bd), total(cd))


def _prefetch_each(starts: Four, offset: int) -> None:
    prefetch(pointer(starts[0], offset))
    prefetch(pointer(starts[1], offset))
    prefetch(pointer(starts[2], offset))
    prefetch(pointer(starts[3], offset))


def _indices(order: Array, first: int) -> Four:
    at, last = pointer(order, 0), len(order) - 1
    return at[min(first, last)], at[min(first + 1, last)], at[min(first + 2, last)], at[min(first + 3, last)]


def _elements(array: Array, indices: Four, stride: int) -> Four:
    a, b = pointer(array, indices[0] * stride), pointer(array, indices[1] * stride)
    return a, b, pointer(array, indices[2] * stride), pointer(array, indices[3] * stride)


def _step_length(
    i: int, index: int, square: float, scale: float, settings: Any
) -> tuple[float, float, float]:
    """Step i's row weight, what its slope is multiplied by, and the scale after it. Past the end it does nothing."""
    count, row_weights, weighted, schedule, done, curvature, penalty = settings
    rate = rate_at(schedule, done + i) if i < count else 0.0
    weight = row_weights[index] if weighted else 1.0
    return (
        weight,
        -rate * weight * damping(rate * weight * curvature * (square + 1.0)),
        scale * (1 - rate * penalty),
    )


@kernel(fastmath={"contract"})
def _then(score: float, slope: float, effect: float) -> float:
    """A score after an earlier step. The compiler may not regroup it, which would lengthen the wait."""
    return score + slope * effect


@cache
def steps_kernel(cost: Callable[..., Any], per_class: bool) -> Callable[..., None]:
    def one_score(
        weights: Pointer, outputs: int, intercepts: Pointer, rows: Four, width: int, products: Any, y: Four,
        lengths: Four, scales: Any, scores: Four,
    ) -> Four:  # fmt: skip
        a, b, c, d = lengths
        p, q, r, s = a / scales[1], b / scales[2], c / scales[3], d / scales[4]
        dots, intercept = four_dots(weights, rows, width), intercepts[0]
        # Each step waits for the slope before it, so all that needs no slope is worked out beforehand.
        first, u = cost(scales[0] * dots[0] + intercept, y[0][0])
        score = _then(scales[1] * dots[1] + intercept, u, scales[1] * p * products[0] + a)
        second, v = cost(score, y[1][0])
        score = _then(scales[2] * dots[2] + intercept, u, scales[2] * p * products[1] + a)
        third, w = cost(_then(score, v, scales[2] * q * products[2] + b), y[2][0])
        score = _then(scales[3] * dots[3] + intercept, u, scales[3] * p * products[3] + a)
        score = _then(score, v, scales[3] * q * products[4] + b)
        fourth, x = cost(_then(score, w, scales[3] * r * products[5] + c), y[3][0])
        intercepts[0] = intercept + u * a + v * b + w * c + x * d
        add_four(weights, (u * p, v * q, w * r, x * s), rows, width)
        return first, second, third, fourth

    def class_step(
        own: Pointer,
        outputs: int,
        intercepts: Pointer,
        y: Pointer,
        length: float,
        before: float,
        after: float,
    ) -> float:
        """Turns a row's dot products into the multiples of that row that its step adds."""
        for k in range(0, padded(outputs), LANES):
            write(own, k, read(own, k) * repeat_as(own, before) + read(intercepts, k))
        loss = cost(own, outputs, y[0])
        for k in range(0, padded(outputs), LANES):
            write(intercepts, k, read(intercepts, k) + read(own, k) * repeat_as(own, length))
            write(own, k, read(own, k) * repeat_as(own, length / after))
        return loss

    def score_per_class(
        weights: Pointer, outputs: int, intercepts: Pointer, rows: Four, width: int, products: Any, y: Four,
        lengths: Four, scales: Any, scores: Four,
    ) -> Four:  # fmt: skip
        a, b, c, d = scores
        for k in range(outputs):
            a[k], b[k], c[k], d[k] = four_dots(pointer(weights, k * width), rows, width)
        first = class_step(a, outputs, intercepts, y[0], lengths[0], scales[0], scales[1])
        _add_multiple(b, products[0], a, outputs)
        second = class_step(b, outputs, intercepts, y[1], lengths[1], scales[1], scales[2])
        _add_multiple(c, products[1], a, outputs)
        _add_multiple(c, products[2], b, outputs)
        third = class_step(c, outputs, intercepts, y[2], lengths[2], scales[2], scales[3])
        _add_multiple(d, products[3], a, outputs)
        _add_multiple(d, products[4], b, outputs)
        _add_multiple(d, products[5], c, outputs)
        fourth = class_step(d, outputs, intercepts, y[3], lengths[3], scales[3], scales[4])
        for k in range(outputs):
            add_four(pointer(weights, k * width), (a[k], b[k], c[k], d[k]), rows, width)
        return first, second, third, fourth

    four_steps = score_per_class if per_class else one_score

    def steps(
        X: Array, transform: Array, y: Vector, row_weights: Vector, order: Array, parameters: Array, penalty: float,
        schedule: Schedule, done: int, curvature: float, costs: Vector, work: Array, buffer: Array,
    ) -> None:  # fmt: skip
        outputs, features, width = len(parameters), X.shape[1], work.shape[1]
        weights, rows = pointer(work, 0), four_from(pointer(work, outputs * width), width)
        tail, intercepts = pointer(work, (outputs + 4) * width), pointer(buffer, 4 * buffer.shape[1])
        scores = four_from(pointer(buffer, 0), buffer.shape[1])
        copy_tail(X, 1, tail)
        for k in range(outputs):
            for j in range(features):
                work[k, j] = parameters[k, j]
            intercepts[k] = parameters[k, features]
        settings = (
            len(order),
            pointer(row_weights, 0),
            len(row_weights) > 0,
            schedule,
            done,
            curvature,
            penalty,
        )
        ahead, scale = 4 + 1024 // (width * X.itemsize) // 4 * 4, 1.0
        for i in range(0, len(order), 4):
            now, coming = _indices(order, i), _indices(order, i + ahead)
            _prefetch_each(_elements(y, coming, 1), 0)
            if len(row_weights):
                _prefetch_each(_elements(row_weights, coming, 1), 0)
            raw = _elements(X, now, features)
            if max(now) * features >= tail_start(X, 1):
                first, second = rows_at(X, now[0], 1, tail), rows_at(X, now[1], 1, tail)
                raw = (first, second, rows_at(X, now[2], 1, tail), rows_at(X, now[3], 1, tail))
            squares, products = _gather(raw, _elements(X, coming, features), transform, width, rows)
            a = _step_length(i, now[0], squares[0], scale, settings)
            b = _step_length(i + 1, now[1], squares[1], a[2], settings)
            c = _step_length(i + 2, now[2], squares[2], b[2], settings)
            d = _step_length(i + 3, now[3], squares[3], c[2], settings)
            lengths, scales, scale = (a[1], b[1], c[1], d[1]), (scale, a[2], b[2], c[2], d[2]), d[2]
            targets = _elements(y, now, 1)
            losses = four_steps(
                weights, outputs, intercepts, rows, width, products, targets, lengths, scales, scores
            )
            # Backwards, so that a real step overwrites those past the end.
            spent, last = pointer(costs, 0), len(order) - 1
            spent[min(i + 3, last)], spent[min(i + 2, last)] = d[0] * losses[3], c[0] * losses[2]
            spent[min(i + 1, last)], spent[i] = b[0] * losses[1], a[0] * losses[0]
            if scale < 1e-3:
                for j in range(outputs * width):
                    weights[j] *= scale
                scale = 1.0
        for k in range(outputs):
            for j in range(features):
                parameters[k, j] = scale * work[k, j]
            parameters[k, features] = intercepts[k]

    return kernel(steps)


def _add_multiple(into: Pointer, factor: float, values: Pointer, count: int) -> None:
    for k in range(0, padded(count), LANES):
        write(into, k, read(into, k) + repeat_as(into, factor) * read(values, k))
