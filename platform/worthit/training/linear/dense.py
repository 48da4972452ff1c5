"""Steps over dense rows with any rule. Each row is first standardised into a buffer that stays in cache."""

from collections.abc import Callable
from functools import cache
from typing import Any

from worthit.compiling import kernel
from worthit.simd import LANES, across, as_element, pointer, prefetch
from worthit.training.aliases import Array, Vector
from worthit.training.linear.rows import Pointer, load_row, prefetch_row
from worthit.training.steps import Schedule, rate_at


def _product(j: int, weights: Pointer, row: Pointer) -> tuple[float]:
    # The padding holds no parameters, and a rule may make NaNs of its zero gradients.
    return (weights[j] * row[j] if row[j] != 0 else row[j],)


def _add_multiple(j: int, total: Pointer, factor: float, row: Pointer) -> None:
    total[j] += factor * row[j]


def as_class_cost(cost: Callable[..., Any], per_class: bool) -> Callable[..., float]:
    """Either kind of cost function, in the form that overwrites scores with slopes."""

    def single(scores: Pointer, count: int, target: float) -> float:
        loss, scores[0] = cost(scores[0], target)
        return loss

    return cost if per_class else single


@cache
def cost_kernel(cost: Callable[..., Any], per_class: bool) -> Callable[..., float]:
    example_cost = as_class_cost(cost, per_class)

    def total_cost(scores: Array, outputs: int, y: Vector, row_weights: Vector) -> float:
        total = 0.0
        for i in range(len(y)):
            own = example_cost(pointer(scores, i * scores.shape[1]), outputs, y[i])
            total += own * (row_weights[i] if len(row_weights) else 1.0)
        return total

    return kernel(total_cost)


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
        return _product(j, weights, following)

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
        ahead = 2 + 16 * LANES // width
        if last < 0:
            return
        load_row(X, order[0], transform, 1.0, following)
        start, stop, rate, share = 0, 0, 0.0, 1.0
        for i in range(last + 1):
            index, coming = order[i], order[min(i + ahead, last)]
            prefetch_row(X, coming)
            prefetch(pointer(y, coming))
            row, following = following, row
            load_row(X, order[min(i + 1, last)], transform, 1.0, following)
            if single or i == stop:
                rate, done = rate_at(schedule, done), done + 1
                start, stop = i, min(i + batch_size, last + 1)
                share = 1.0 if single else 1.0 / (batch_size if curvature else stop - start)
            if not single or i == 0:
                for k in range(outputs):
                    scores[k] = across(_product, width, (pointer(table, k * width), row))[0]
            weight = 1.0
            if len(row_weights):
                prefetch(pointer(row_weights, coming))
                weight = row_weights[index]
            factor = weight * share
            if curvature:
                factor *= damping(rate * factor * curvature * across(_product, width, (row, row))[0])
            costs[i] = weight * example_cost(scores, outputs, y[index])
            for k in range(outputs):
                slope, first, sums = (
                    as_element(work, factor * scores[k]),
                    k * width,
                    pointer(work, (3 + k) * width),
                )
                timing = (as_element(work, rate), as_element(work, done), options)
                if single:
                    arguments = (table, first, slope, row, following, penalty, *timing)
                    scores[k] = across(step_and_score, width, arguments)[0]
                else:
                    across(_add_multiple, width, (sums, slope, row))
                    if i + 1 == stop:
                        across(step_on_sum, width, (table, first, sums, penalty, *timing))

    return kernel(steps)
