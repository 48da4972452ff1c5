"""The loops over CSR rows, whose cost follows the number of stored values."""

from collections.abc import Callable
from functools import cache
from typing import Any

from worthit.compiling import kernel
from worthit.simd import pointer, prefetch
from worthit.training.aliases import Array, Vector
from worthit.training.linear.dense import as_class_cost, damping
from worthit.training.steps import Schedule, rate_at

Pointer = Any


def dot(values: Pointer, columns: Pointer, count: int, weights: Pointer, stride: int) -> float:
    total, at = 0.0, 0
    while at < count:
        total += values[at] * weights[columns[at] * stride]
        at += 1
    return total


@cache
def gradient_kernel(cost: Callable[..., Any], per_class: bool) -> Callable[..., float]:
    """Σ cost and its gradient in one read of X. `weights` and `gradient` have a row for each feature."""
    example_cost = as_class_cost(cost, per_class)

    def loss_gradient(
        data: Array, indices: Array, indptr: Array, y: Vector, row_weights: Vector, weights: Array, slopes: Array,
        gradient: Array,
    ) -> float:  # fmt: skip
        outputs = weights.shape[1] if per_class else 1
        scores, total = pointer(slopes, 0), 0.0
        for i in range(len(y)):
            values, columns = pointer(data, indptr[i]), pointer(indices, indptr[i])
            count = indptr[i + 1] - indptr[i]
            for k in range(outputs):
                scores[k] = weights[-1, k] + dot(values, columns, count, pointer(weights, k), outputs)
            weight = row_weights[i] if len(row_weights) else 1.0
            total += weight * example_cost(scores, outputs, y[i])
            for k in range(outputs):
                slope, sums = weight * scores[k], pointer(gradient, k)
                gradient[-1, k] += slope
                for at in range(count):
                    sums[columns[at] * outputs] += slope * values[at]
        return total

    return kernel(loss_gradient)


def _rescale(table: Array, features: int, scale: float) -> None:
    for first in range(0, len(table), features + 1):
        for j in range(first, first + features):
            table[j, 0] *= scale


@cache
def steps_kernel(
    cost: Callable[..., Any], per_class: bool, apply: Callable[..., None], is_descent: bool, slots: int
) -> Callable[..., None]:
    """Steps that touch only the features present, and still apply the penalty to all.

    For plain descent that is exact: the weights are `scale` times the table, and the penalty shrinks `scale`. For
    any other rule, a weight's gradient includes the penalty of all the steps since it was last touched.
    """
    example_cost = as_class_cost(cost, per_class)
    stride = 1 + slots

    def touch(
        table: Array, j: int, gradient: float, scale: float, penalty: float, touched: Pointer, rate: float,
        step: float, options: Any,
    ) -> None:  # fmt: skip
        if is_descent:
            gradient /= scale
        elif penalty:
            owed = penalty * (step - touched[j])
            touched[j] = step
            gradient += owed * damping(rate * owed) * pointer(table, 0)[j * stride]
        apply(table, j, gradient, rate, step, options)

    def steps(
        data: Array, indices: Array, indptr: Array, features: int, y: Vector, row_weights: Vector, order: Array,
        batch_size: int, table: Array, penalty: float, last_touched: Vector, options: Any, schedule: Schedule,
        done: int, curvature: float, costs: Vector, gradient: Vector, slopes: Array,
    ) -> None:  # fmt: skip
        outputs = len(table) // (features + 1) if per_class else 1
        scores, sums, touched = pointer(slopes, 0), pointer(gradient, 0), pointer(last_touched, 0)
        scale, last, single = 1.0, len(order) - 1, batch_size == 1
        for start in range(0, last + 1, batch_size):
            stop = min(start + batch_size, last + 1)
            rate, done = rate_at(schedule, done), done + 1
            step, share = float(done), 1.0 / (batch_size if curvature else stop - start)
            for i in range(start, stop):
                # Each fetch needs what the one before it brought: where a row is, its columns, then their weights.
                coming = order[min(i + 12, last)]
                prefetch(pointer(indptr, coming))
                prefetch(pointer(y, coming))
                coming = order[min(i + 6, last)]
                for at in range(indptr[coming], indptr[coming + 1] + 8, 8):
                    prefetch(pointer(indices, at))
                    prefetch(pointer(data, at))
                coming = order[min(i + 2, last)]
                for at in range(indptr[coming], indptr[coming + 1]):
                    prefetch(pointer(table, pointer(indices, at)[0] * stride))
                    if not is_descent and penalty:
                        prefetch(pointer(touched, pointer(indices, at)[0]))

                index = order[i]
                values, columns = pointer(data, indptr[index]), pointer(indices, indptr[index])
                count = indptr[index + 1] - indptr[index]
                for k in range(outputs):
                    weights = pointer(table, k * (features + 1) * stride)
                    scores[k] = weights[features * stride] + scale * dot(
                        values, columns, count, weights, stride
                    )
                weight = row_weights[index] if len(row_weights) else 1.0
                costs[i] = weight * example_cost(scores, outputs, y[index])
                factor = weight * share
                if curvature:
                    squares = 1.0
                    for at in range(count):
                        squares += values[at] * values[at]
                    factor *= damping(rate * factor * curvature * squares)
                if is_descent and i + 1 == stop:
                    scale *= 1.0 - rate * penalty
                    if not 1e-9 < abs(scale) < 1e9:
                        _rescale(table, features, scale)
                        scale = 1.0
                for k in range(outputs):
                    slope, first = factor * scores[k], k * (features + 1)
                    if single:
                        apply(table, first + features, slope, rate, step, options)
                        for at in range(count):
                            j = first + columns[at]
                            touch(table, j, slope * values[at], scale, penalty, touched, rate, step, options)
                    else:
                        sums[first + features] += slope
                        for at in range(count):
                            sums[first + columns[at]] += slope * values[at]
            for k in range(0 if single else outputs):
                first = k * (features + 1)
                apply(table, first + features, sums[first + features], rate, step, options)
                sums[first + features] = 0.0
                for i in range(start, stop):
                    for at in range(indptr[order[i]], indptr[order[i] + 1]):
                        j = first + pointer(indices, at)[0]
                        if sums[j] != 0.0:
                            touch(table, j, sums[j], scale, penalty, touched, rate, step, options)
                            sums[j] = 0.0
        if scale != 1.0:
            _rescale(table, features, scale)

    return kernel(steps)
