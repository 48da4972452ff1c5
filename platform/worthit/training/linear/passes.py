"""Lays out a batch and the parameters as the kernels want them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from worthit.errors import InputError
from worthit.simd import aligned_zeros, padded
from worthit.training.aliases import Array, Vector
from worthit.training.batch import Batch
from worthit.training.compiled_rule import CompiledRule
from worthit.training.linear import dense, sparse
from worthit.training.linear.model import LinearModel
from worthit.training.linear.standardised import Standardised
from worthit.training.steps import Steps


def frozen(values: Any, dtype: Any = None) -> Array:
    """A contiguous read-only view. numba would compile once for arrays that can be written and again for others."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


_NO_WEIGHTS = frozen(np.zeros(0))


def scores(parameters: Vector, X: Any) -> Array:
    weights = _by_score(parameters, X)
    if hasattr(X, "indptr"):
        return X @ weights[:, :-1].T + weights[:, -1]
    X = Standardised.of(X)
    rows = _row_buffer(X)
    out = np.empty((X.shape[0] + len(rows), len(weights)))
    dense.scores(frozen(X.raw), X.transform, _padded(weights), rows, out)
    return out[: X.shape[0]]


def loss_gradient(
    cost: Callable[..., Any], per_class: bool, parameters: Vector, batch: Batch
) -> tuple[float, Vector]:
    weights = _by_score(parameters, batch.X)
    if batch.is_sparse:
        gradient = np.zeros(weights.shape[::-1])
        loss = sparse.gradient_kernel(cost, per_class)(
            *_csr(batch.X), *targets(batch), frozen(weights.T), np.zeros(padded(len(weights))), gradient
        )
        return loss, gradient.T.ravel()
    X = Standardised.of(batch.X)
    rows = _row_buffer(X)
    slopes = aligned_zeros(padded(len(rows)), padded(len(weights)) if per_class else 1)
    gradient = aligned_zeros(len(weights), rows.shape[1])
    loss = dense.gradient_kernel(cost, per_class)(
        frozen(X.raw), X.transform, *targets(batch), _padded(weights), rows, slopes, gradient
    )
    return loss, gradient[:, : weights.shape[1]].ravel()


def take_steps(model: LinearModel, rule: CompiledRule, steps: Steps) -> None:
    batch, table = steps.batch, steps.table
    outputs, count = _by_score(table[:, 0], batch.X).shape
    slopes = aligned_zeros(1, padded(outputs))
    curvature = float(model.max_curvature) if steps.damped else 0.0
    rows = (*targets(batch), frozen(steps.order, np.int64), steps.batch_size)
    pace = (rule.options, steps.schedule, steps.done, curvature, steps.costs)
    if batch.is_sparse:
        penalty = float(steps.penalty[0])
        if "touched" not in steps.memory:
            steps.memory["touched"] = np.zeros(len(table) if penalty and not rule.is_descent else 0)
        gradient = np.zeros(len(table) if steps.batch_size > 1 else 0)
        sparse.steps_kernel(model.cost(), model.per_class, rule.apply, rule.is_descent, rule.slots)(
            *_csr(batch.X), count - 1, *rows, table, penalty, steps.memory["touched"], *pace, gradient, slopes
        )
        return
    X = Standardised.of(batch.X)
    width = X.transform.shape[1]
    planes = aligned_zeros(table.shape[1], outputs * width)
    used = planes.reshape(-1, outputs, width)[:, :, :count]
    used[:] = table.T.reshape(used.shape)
    work = aligned_zeros(3 + outputs, width)
    work[0, :count] = steps.penalty[:count]
    dense.steps_kernel(model.cost(), model.per_class, rule.apply, steps.batch_size == 1)(
        frozen(X.raw), X.transform, *rows, planes.T, *pace, work, slopes
    )
    table[:] = used.reshape(len(planes), -1).T


def _by_score(parameters: Vector, X: Any) -> Array:
    # The kernels check no bounds.
    if len(parameters) % (X.shape[1] + 1):
        raise InputError(f"{len(parameters)} parameters do not fit rows of {X.shape[1]} features.")
    return np.asarray(parameters, np.float64).reshape(-1, X.shape[1] + 1)


def _padded(weights: Array) -> Array:
    wide = aligned_zeros(len(weights), padded(weights.shape[1]))
    wide[:, : weights.shape[1]] = weights
    return wide


def _row_buffer(X: Standardised) -> Array:
    width = X.transform.shape[1]
    return aligned_zeros(max(4, min(64, 2048 // width // 4 * 4)), width)


def targets(batch: Batch) -> tuple[Vector, Vector]:
    return frozen(batch.y, np.float64), _NO_WEIGHTS if batch.weights is None else frozen(
        batch.weights, np.float64
    )


def _csr(X: Any) -> tuple[Array, Array, Array]:
    return frozen(X.data), frozen(X.indices), frozen(X.indptr)
