"""Lays out a batch and the parameters as the kernels want them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from worthit.simd import aligned_zeros, frozen, padded
from worthit.training.aliases import Array, Vector
from worthit.training.batch import Batch
from worthit.training.linear import batch_gradient, dense, gradient, sparse, stochastic
from worthit.training.linear.standardised import Standardised, by_score
from worthit.training.objective import SMALL_VALUES
from worthit.training.steps import CompiledGradient, CompiledRule, Steps

_NO_WEIGHTS = frozen(np.zeros(0))


def loss_gradient(
    cost: Callable[..., Any], per_class: bool, parameters: Vector, batch: Batch
) -> tuple[float, Vector]:
    weights = by_score(parameters, batch.X)
    outputs = len(weights)
    if batch.is_sparse:
        sums = np.zeros(weights.shape[::-1])
        loss = sparse.gradient_kernel(cost, per_class)(
            *_csr(batch.X), *targets(batch), frozen(weights.T), np.zeros(padded(outputs)), sums
        )
        return loss, sums.T.ravel()
    X = Standardised.of(batch.X)
    if X.raw.size <= SMALL_VALUES and X.dtype == np.float32:
        X = X.widened()
    # Weights and partial sums for each score, the tail, and four rows.
    width = padded(max(X.shape[1], 1))
    work = aligned_zeros(
        2 * outputs + 2 * gradient.block_rows(width, X.dtype.itemsize) + 2 + 4, width, X.dtype
    )
    sums, buffer = np.zeros(weights.shape), np.zeros(4 * padded(outputs))
    chosen = gradient.score_per_class(cost) if per_class else gradient.one_score(cost)
    return chosen(X.raw, X.transform, *targets(batch), frozen(weights), work, buffer, sums), sums.ravel()


def loss_of_few(cost: Callable[..., Any], per_class: bool, parameters: Vector, batch: Batch) -> float:
    """For a dense batch."""
    X, weights = Standardised.of(batch.X), by_score(parameters, batch.X)
    shift, scale = X.transform[:, : X.shape[1]].astype(np.float64)
    scores = np.zeros((len(batch), padded(len(weights))))
    with np.errstate(all="ignore"):
        scores[:, : len(weights)] = ((X.raw - shift) * scale) @ weights[:, :-1].T + weights[:, -1]
    return dense.cost_kernel(cost, per_class)(scores, len(weights), *targets(batch))


def take_steps(model: Any, rule: CompiledRule, steps: Steps) -> None:
    outputs, count = by_score(steps.table[:, 0], steps.batch.X).shape
    examples = (*targets(steps.batch), frozen(steps.order, np.int64))
    curvature, penalty = float(model.outlier_curvature) if steps.damped else 0.0, float(steps.penalty[0])
    timing = (steps.schedule, steps.done, curvature, steps.costs)
    table, size, buffer = steps.table, steps.batch_size, aligned_zeros(5, padded(outputs))
    if steps.batch.is_sparse:
        if "touched" not in steps.memory:
            steps.memory["touched"] = np.zeros(len(table) if penalty and not rule.is_descent else 0)
        sums = np.zeros(len(table) if size > 1 else 0)
        sparse.steps_kernel(model.cost(), model.per_class, rule.apply, rule.is_descent, rule.slots)(
            *_csr(steps.batch.X), count - 1, *examples, size, table, penalty, steps.memory["touched"], rule.options,
            *timing, sums, buffer,
        )  # fmt: skip
        return
    X = Standardised.of(steps.batch.X)
    is_gentle = steps.schedule[0] * penalty < 0.1 and (steps.has_large_rate or X.dtype == np.float64)
    if size == 1 and rule.is_descent and is_gentle:
        # Weights for each score, four rows, and the tail.
        work = aligned_zeros(outputs + 4 + 4, padded(max(count - 1, 1)), X.dtype)
        stochastic.steps_kernel(model.cost(), model.per_class)(
            X.raw, X.transform, *examples, table.reshape(outputs, count), penalty, *timing, work, buffer
        )
        return
    is_narrow = X.dtype == np.float32 and steps.allows_float32
    dtype, width = np.float32 if is_narrow else np.float64, X.transform.shape[1]
    planes = aligned_zeros(table.shape[1], outputs * width, dtype)
    used = planes.reshape(-1, outputs, width)[:, :, :count]
    used[:] = table.T.reshape(used.shape)
    # The penalty, two rows, and a batch's sums for each score.
    work = aligned_zeros(3 + outputs, width, dtype)
    work[0, :count] = steps.penalty[:count]
    apply, options = (rule.narrow_apply, rule.narrow_options) if is_narrow else (rule.apply, rule.options)
    dense.steps_kernel(model.cost(), model.per_class, apply, size == 1)(
        X.raw, X.transform, *examples, size, planes.T, options, *timing, work, buffer
    )
    table[:] = used.reshape(len(planes), -1).T


def compiled_gradient(model: Any, steps: Steps) -> CompiledGradient:
    batch = steps.batch
    outputs, count = by_score(steps.table[:, 0], batch.X).shape
    if batch.is_sparse:
        X = _csr(batch.X)
    else:
        view = Standardised.of(batch.X)
        X = (
            view.raw,
            view.transform,
            aligned_zeros(min(steps.batch_size, len(batch)), view.transform.shape[1]),
        )
    data = (X, *targets(batch), count - 1, outputs, float(model.outlier_curvature))
    forward, backward = batch_gradient.functions(model.cost(), model.per_class, batch.is_sparse)
    return CompiledGradient(forward, backward, lambda _: data, outputs, np.float64, is_linear=True)


def targets(batch: Batch) -> tuple[Vector, Vector]:
    return frozen(batch.y, np.float64), _NO_WEIGHTS if batch.weights is None else frozen(
        batch.weights, np.float64
    )


def _csr(X: Any) -> tuple[Array, Array, Array]:
    return frozen(X.data), frozen(X.indices), frozen(X.indptr)
