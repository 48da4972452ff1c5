"""A batch's slopes and its gradient as two functions, for rules that step the whole vector."""

from collections.abc import Callable
from functools import cache
from typing import Any

from worthit.simd import pointer, prefetch
from worthit.training.aliases import Array, Vector
from worthit.training.linear.dense import as_class_cost, damping
from worthit.training.linear.rows import Pointer, load_row, prefetch_row
from worthit.training.linear.sparse import dot


def _dense_load(X: Any, order: Array, i: int, place: int) -> tuple[Pointer, Pointer, int]:
    raw, transform, work = X
    prefetch_row(raw, order[min(i + 4, len(order) - 1)])
    load_row(raw, order[i], transform, 1.0, pointer(work, place * work.shape[1]))
    return _dense_row(X, order, i, place)


def _dense_row(X: Any, order: Array, i: int, place: int) -> tuple[Pointer, Pointer, int]:
    row = pointer(X[2], place * X[2].shape[1])
    return row, row, X[0].shape[1]


def _dense_dot(values: Pointer, columns: Pointer, count: int, weights: Pointer, stride: int) -> float:
    total = 0.0
    for j in range(count):
        total += values[j] * weights[j]
    return total


def _dense_add(values: Pointer, columns: Pointer, count: int, factor: float, sums: Pointer) -> None:
    for j in range(count):
        sums[j] += factor * values[j]


def _sparse_row(X: Any, order: Array, i: int, place: int) -> tuple[Pointer, Pointer, int]:
    data, indices, indptr = X
    first = indptr[order[i]]
    return pointer(data, first), pointer(indices, first), indptr[order[i] + 1] - first


def _sparse_add(values: Pointer, columns: Pointer, count: int, factor: float, sums: Pointer) -> None:
    for at in range(count):
        sums[columns[at]] += factor * values[at]


@cache
def functions(cost: Callable[..., Any], per_class: bool, is_sparse: bool) -> tuple[Any, Any]:
    """See `CompiledGradient`."""
    example_cost = as_class_cost(cost, per_class)
    load, row_of = (_sparse_row, _sparse_row) if is_sparse else (_dense_load, _dense_row)
    product, add = (dot, _sparse_add) if is_sparse else (_dense_dot, _dense_add)

    def forward(
        data: Any,
        order: Array,
        start: int,
        stop: int,
        weights: Vector,
        slopes: Array,
        costs: Vector,
        reach: float,
    ) -> None:
        X, y, row_weights, features, count, curvature = data
        outputs = count if per_class else 1
        for i in range(start, stop):
            prefetch(pointer(y, order[min(i + 4, len(order) - 1)]))
            values, columns, stored = load(X, order, i, i - start)
            scores = pointer(slopes, (i - start) * slopes.shape[1])
            for k in range(outputs):
                own = pointer(weights, k * (features + 1))
                scores[k] = own[features] + product(values, columns, stored, own, 1)
            factor = row_weights[order[i]] if len(row_weights) else 1.0
            costs[i] = factor * example_cost(scores, outputs, y[order[i]])
            if reach:
                factor *= damping(
                    reach * factor * curvature * (1 + _dense_dot(values, columns, stored, values, 1))
                )
            for k in range(outputs):
                scores[k] *= factor

    def backward(
        data: Any,
        order: Array,
        start: int,
        stop: int,
        weights: Vector,
        slopes: Array,
        gradient: Vector,
        share: float,
    ) -> None:
        X, features = data[0], data[3]
        for j in range(len(gradient)):
            gradient[j] = 0.0
        for i in range(start, stop):
            values, columns, stored = row_of(X, order, i, i - start)
            for k in range(data[4] if per_class else 1):
                slope, sums = share * slopes[i - start, k], pointer(gradient, k * (features + 1))
                sums[features] += slope
                add(values, columns, stored, slope, sums)

    return forward, backward
