"""`mlp`'s forward and backward pass over a small batch of dense rows, compiled once for all rules."""

from typing import Any

import numpy as np
from numba import carray

from worthit.compiling import kernel
from worthit.simd import aligned_zeros, as_element, call_at, exp_negative, frozen, pointer
from worthit.training import Array, CompiledGradient, Steps, Vector
from worthit_plugins.models.costs import softmax, squared

# A larger network steps in float32, which halves the time of its products.
_MOST_FLOAT64_PARAMETERS = 2000

# numba takes as long to find one as a small network takes for a hundred steps.
_addresses: dict[tuple[object, ...], tuple[int, int]] = {}


def compiled_gradient(sizes: list[int], activation: str, steps: Steps) -> CompiledGradient:
    batch, rows = steps.batch, min(steps.batch_size, len(steps.batch))
    X = frozen(batch.X, np.float32 if batch.X.dtype == np.float32 else np.float64)
    y, row_weights = (
        frozen(array, np.float64) for array in (batch.y, () if batch.weights is None else batch.weights)
    )

    def data(dtype: Any) -> tuple[Any, ...]:
        # Each layer's values, and two layers' slopes.
        values = aligned_zeros(1, rows * sum(sizes), dtype)[0]
        slopes = aligned_zeros(2, rows * max(sizes[1:]), dtype)
        own = (X, y, row_weights, np.array(sizes, np.int64), values, slopes, activation == "relu")
        if (types := (X.dtype, np.dtype(dtype), steps.order.flags.writeable)) not in _addresses:
            vector, matrix = np.zeros(1, dtype), np.zeros((1, 1))
            start = (own, steps.order, 0, 0, vector, matrix)
            _addresses[types] = _forward.address(*start, steps.costs), _backward.address(*start, vector, 0.0)
        return *_addresses[types], own

    is_narrow = X.dtype == np.float32 or len(steps.table) > _MOST_FLOAT64_PARAMETERS
    return CompiledGradient(
        _call_forward, _call_backward, data, sizes[-1], np.float32 if is_narrow else np.float64
    )


def _call_forward(
    data: Any,
    order: Array,
    start: int,
    stop: int,
    weights: Vector,
    slopes: Array,
    costs: Vector,
    reach: float,
) -> None:
    call_at(data[0], (data[2], order, start, stop, weights, slopes, costs))


def _call_backward(
    data: Any,
    order: Array,
    start: int,
    stop: int,
    weights: Vector,
    slopes: Array,
    gradient: Vector,
    share: float,
) -> None:
    call_at(data[1], (data[2], order, start, stop, weights, slopes, gradient, share))


def _matrix(vector: Vector, first: int, rows: int, columns: int) -> Array:
    # A slice and its `reshape` take longer to compile.
    return carray(pointer(vector, first), (rows, columns))


def _add_to_rows(cells: Any, rows: int, columns: int, biases: Any) -> None:
    for i in range(rows):
        row = pointer(cells, i * columns)
        for j in range(columns):
            row[j] += biases[j]


def _activate(cells: Any, count: int, is_relu: bool) -> None:
    zero = as_element(cells, 0.0)
    for j in range(count if is_relu else 0):
        cells[j] = zero if cells[j] < zero else cells[j]
    for j in range(0 if is_relu else count):
        small = exp_negative(-2.0 * abs(cells[j]))
        cells[j] = (small - 1.0 if cells[j] < zero else 1.0 - small) / (1.0 + small)


def _times_derivative(slopes: Any, values: Any, count: int, is_relu: bool) -> None:
    zero, one = as_element(slopes, 0.0), as_element(slopes, 1.0)
    for j in range(count if is_relu else 0):
        slopes[j] = slopes[j] if values[j] > zero else zero
    for j in range(0 if is_relu else count):
        slopes[j] *= one - values[j] * values[j]


@kernel
def _forward(
    data: Any, order: Array, start: int, stop: int, weights: Vector, slopes: Array, costs: Vector
) -> None:
    X, y, row_weights, sizes, values, _, is_relu = data
    rows, first, at = stop - start, 0, 0
    for i in range(rows):
        row, copy = pointer(X, order[start + i] * sizes[0]), pointer(values, i * sizes[0])
        for j in range(sizes[0]):
            copy[j] = row[j]
    for depth in range(len(sizes) - 1):
        inputs, outputs = sizes[depth], sizes[depth + 1]
        below, at = _matrix(values, at, rows, inputs), at + rows * inputs
        np.dot(below, _matrix(weights, first, inputs, outputs), _matrix(values, at, rows, outputs))
        _add_to_rows(pointer(values, at), rows, outputs, pointer(weights, first + inputs * outputs))
        first += (inputs + 1) * outputs
        if depth < len(sizes) - 2:
            _activate(pointer(values, at), rows * outputs, is_relu)
    outputs = sizes[-1]
    for i in range(rows):
        index, scores = order[start + i], pointer(slopes, i * slopes.shape[1])
        for k in range(outputs):
            scores[k] = pointer(values, at + i * outputs)[k]
        if outputs == 1:
            cost, scores[0] = squared(scores[0], y[index])
        else:
            cost = softmax(scores, outputs, y[index])
        weight = row_weights[index] if len(row_weights) else 1.0
        costs[start + i] = weight * cost
        for k in range(outputs):
            scores[k] *= weight


@kernel
def _backward(
    data: Any,
    order: Array,
    start: int,
    stop: int,
    weights: Vector,
    slopes: Array,
    gradient: Vector,
    share: float,
) -> None:
    _, _, _, sizes, values, spare, is_relu = data
    rows, first, at, own, other = stop - start, len(weights), 0, spare[0], spare[1]
    for depth in range(len(sizes) - 1):
        at += rows * sizes[depth]
    for i in range(rows):
        row, copy = pointer(slopes, i * slopes.shape[1]), pointer(own, i * sizes[-1])
        for k in range(sizes[-1]):
            # A sure row's slopes would leave the range in which float32 is fast.
            copy[k] = 0.0 if abs(row[k]) < 1e-20 else share * row[k]
    for depth in range(len(sizes) - 2, -1, -1):
        inputs, outputs = sizes[depth], sizes[depth + 1]
        first, at = first - (inputs + 1) * outputs, at - rows * inputs
        above, biases = _matrix(own, 0, rows, outputs), pointer(gradient, first + inputs * outputs)
        np.dot(_matrix(values, at, rows, inputs).T, above, _matrix(gradient, first, inputs, outputs))
        for j in range(outputs):
            biases[j] = 0.0
        for i in range(rows):
            _add_to_rows(biases, 1, outputs, pointer(own, i * outputs))
        if depth:
            np.dot(above, _matrix(weights, first, inputs, outputs).T, _matrix(other, 0, rows, inputs))
            _times_derivative(pointer(other, 0), pointer(values, at), rows * inputs, is_relu)
            own, other = other, own
