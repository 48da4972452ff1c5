"""The loops over dense rows. Each row is first standardised into a padded float64 buffer that stays in cache."""

from collections.abc import Callable
from functools import cache
from typing import Any

from worthit.compiling import kernel
from worthit.simd import LANES, across, pointer, prefetch
from worthit.training.aliases import Array, Vector
from worthit.training.steps import Schedule, rate_at

Pointer = Any


def _standardise(j: int, raw: Pointer, count: int, shift: Pointer, scale: Pointer, row: Pointer) -> None:
    row[j] = ((raw[j] if j < count else 0.0) - shift[j]) * scale[j]


def load_row(X: Array, index: int, transform: Array, row: Pointer) -> None:
    count, width = X.shape[1], transform.shape[1]
    shift, scale = pointer(transform, 0), pointer(transform, width)
    across(_standardise, width, (pointer(X, index * count), count, shift, scale, row))


def prefetch_row(X: Array, index: int) -> None:
    count = X.shape[1]
    start, j = pointer(X, index * count), 0
    while j < count:
        prefetch(pointer(start, j))
        j += 64 // X.itemsize
    prefetch(pointer(start, count - 1))


def _product(j: int, left: Pointer, right: Pointer) -> tuple[float]:
    return (left[j] * right[j],)


def _add_multiple(j: int, total: Pointer, factor: float, row: Pointer) -> None:
    total[j] += factor * row[j]


def _four_products(j: int, weights: Pointer, rows: Pointer, width: int) -> tuple[float, float, float, float]:
    weight = weights[j]
    return (
        weight * rows[j],
        weight * rows[width + j],
        weight * rows[2 * width + j],
        weight * rows[3 * width + j],
    )


def _add_four(
    j: int, total: Pointer, a: float, b: float, c: float, d: float, rows: Pointer, width: int
) -> None:
    total[j] += a * rows[j] + b * rows[width + j] + c * rows[2 * width + j] + d * rows[3 * width + j]


def _score_block(weights: Array, rows: Array, scores: Pointer, stride: int) -> None:
    width = rows.shape[1]
    for i in range(0, len(rows), 4):
        for k in range(len(weights)):
            four = across(
                _four_products, width, (pointer(weights, k * width), pointer(rows, i * width), width)
            )
            for offset in range(4):
                scores[(i + offset) * stride + k] = four[offset]


@kernel
def scores(X: Array, transform: Array, weights: Array, rows: Array, out: Array) -> None:
    """Fills `out`, whose length is rounded up to that of `rows`, with X w + b."""
    for start in range(0, len(X), len(rows)):
        for i in range(min(len(rows), len(X) - start)):
            load_row(X, start + i, transform, pointer(rows, i * rows.shape[1]))
        _score_block(weights, rows, pointer(out, start * len(weights)), len(weights))


@kernel
def design(X: Array, transform: Array, factors: Vector, out: Array) -> None:
    """Fills `out` with the standardised and padded rows, each times its factor."""
    for i in range(len(X)):
        load_row(X, i, transform, pointer(out, i * out.shape[1]))
        for j in range(out.shape[1]):
            out[i, j] *= factors[i]


@cache
def gradient_kernel(cost: Callable[..., Any], per_class: bool) -> Callable[..., float]:
    """Σ cost and its gradient in one read of X, a block of rows at a time."""

    def one_cost(
        i: int, slopes: Pointer, y: Pointer, weights: Pointer, weighted: bool, count: int
    ) -> tuple[float]:
        loss, slope = cost(slopes[i], y[i] if i < count else 0.0)
        weight = weights[i] if weighted & (i < count) else 1.0
        slopes[i] = weight * slope if i < count else 0.0
        return (weight * loss if i < count else 0.0,)

    def costs(slopes: Array, outputs: int, y: Pointer, weights: Pointer, weighted: bool, count: int) -> float:
        return across(one_cost, len(slopes), (pointer(slopes, 0), y, weights, weighted, count))[0]

    def class_costs(
        slopes: Array, outputs: int, y: Pointer, weights: Pointer, weighted: bool, count: int
    ) -> float:
        total = 0.0
        for i in range(len(slopes)):
            row, weight = pointer(slopes, i * slopes.shape[1]), 0.0
            if i < count:
                weight = weights[i] if weighted else 1.0
                total += weight * cost(row, outputs, y[i])
            if weight != 1.0:
                for k in range(outputs):
                    row[k] *= weight
        return total

    block_costs = class_costs if per_class else costs

    def loss_gradient(
        X: Array, transform: Array, y: Vector, row_weights: Vector, weights: Array, rows: Array, slopes: Array,
        gradient: Array,
    ) -> float:  # fmt: skip
        block, width = rows.shape
        outputs, stride = (len(weights), slopes.shape[1]) if per_class else (1, 1)
        total = 0.0
        for start in range(0, len(X), block):
            count = min(block, len(X) - start)
            for i in range(count):
                load_row(X, start + i, transform, pointer(rows, i * width))
            _score_block(weights, rows, pointer(slopes, 0), stride)
            total += block_costs(
                slopes, outputs, pointer(y, start), pointer(row_weights, start), len(row_weights) > 0, count
            )
            for i in range(0, count, 4):
                # Memory would otherwise stand idle while this block is worked on.
                for ahead in range(4):
                    prefetch_row(X, start + block + i + ahead)
                for k in range(outputs):
                    at = pointer(slopes, i * stride + k)
                    a, b, c, d = at[0], at[stride], at[2 * stride], at[3 * stride]
                    into = pointer(gradient, k * width)
                    across(_add_four, width, (into, a, b, c, d, pointer(rows, i * width), width))
        return total

    return kernel(loss_gradient)


def as_class_cost(cost: Callable[..., Any], per_class: bool) -> Callable[..., float]:
    """Either kind of cost function, in the form that overwrites scores with slopes."""

    def single(scores: Pointer, count: int, target: float) -> float:
        loss, scores[0] = cost(scores[0], target)
        return loss

    return cost if per_class else single


def damping(reach: float) -> float:
    """Shortens an example's step if it would overshoot that example's own optimum, as an outlier's does."""
    return 1.0 / reach if reach > 1.0 else 1.0


@cache
def steps_kernel(
    cost: Callable[..., Any], per_class: bool, apply: Callable[..., None], single: bool
) -> Callable[..., None]:
    """Steps over shuffled rows, with the rule inside. `table` is column-major, so the rule runs in vector lanes."""
    example_cost = as_class_cost(cost, per_class)

    def step_and_score(
        j: int, table: Array, first: int, slope: float, row: Pointer, following: Pointer, penalty: Pointer,
        rate: float, step: float, options: Any,
    ) -> tuple[float]:  # fmt: skip
        weights = pointer(table, first)
        apply(table, first + j, slope * row[j] + penalty[j] * weights[j], rate, step, options)
        # The padding holds no parameters, and a rule may make NaNs of its zero gradients.
        return (weights[j] * following[j] if following[j] != 0.0 else 0.0,)

    def score(j: int, weights: Pointer, row: Pointer) -> tuple[float]:
        return (weights[j] * row[j] if row[j] != 0.0 else 0.0,)

    def step_on_sum(
        j: int,
        table: Array,
        first: int,
        sums: Pointer,
        penalty: Pointer,
        rate: float,
        step: float,
        options: Any,
    ) -> None:
        apply(table, first + j, sums[j] + penalty[j] * pointer(table, first)[j], rate, step, options)
        sums[j] = 0.0

    def steps(
        X: Array, transform: Array, y: Vector, row_weights: Vector, order: Array, batch_size: int, table: Array,
        options: Any, schedule: Schedule, done: int, curvature: float, costs: Vector, work: Array, slopes: Array,
    ) -> None:  # fmt: skip
        width = transform.shape[1]
        outputs = len(table) // width if per_class else 1
        penalty, row, following = pointer(work, 0), pointer(work, width), pointer(work, 2 * width)
        scores, last = pointer(slopes, 0), len(order) - 1
        ahead = 2 + 32 * LANES // width
        if last < 0:
            return
        load_row(X, order[0], transform, following)
        start, stop, rate, share = 0, 0, 0.0, 1.0
        for i in range(last + 1):
            index, coming = order[i], order[min(i + ahead, last)]
            prefetch_row(X, coming)
            prefetch(pointer(y, coming))
            row, following = following, row
            load_row(X, order[min(i + 1, last)], transform, following)
            if single or i == stop:
                rate, done = rate_at(schedule, done), done + 1
                start, stop = i, min(i + batch_size, last + 1)
                share = 1.0 if single else 1.0 / (batch_size if curvature else stop - start)
            if not single or i == 0:
                for k in range(outputs):
                    scores[k] = across(score, width, (pointer(table, k * width), row))[0]
            weight = 1.0
            if len(row_weights):
                prefetch(pointer(row_weights, coming))
                weight = row_weights[index]
            factor = weight * share
            if curvature:
                factor *= damping(rate * factor * curvature * across(_product, width, (row, row))[0])
            costs[i] = weight * example_cost(scores, outputs, y[index])
            for k in range(outputs):
                slope, first, sums = factor * scores[k], k * width, pointer(work, (3 + k) * width)
                if single:
                    arguments = (table, first, slope, row, following, penalty, rate, float(done), options)
                    scores[k] = across(step_and_score, width, arguments)[0]
                else:
                    across(_add_multiple, width, (sums, slope, row))
                    if i + 1 == stop:
                        across(step_on_sum, width, (table, first, sums, penalty, rate, float(done), options))

    return kernel(steps)
