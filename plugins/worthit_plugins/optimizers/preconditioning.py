"""Decides how much of the Hessian is worth computing, and solves with it.

A Hessian is computed once the passes since the last have cost as much as it would, each time on more rows. An easy
problem ends before paying for one, and a hard one soon has the exact one. Costs are counted, not timed, so that
results are the same on every run; their unit is about a nanosecond.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from worthit.training import (
    Array,
    ArraySource,
    Batch,
    LocalWorkers,
    Memory,
    Objective,
    Vector,
    values_per_row,
)

_MOST_PARAMETERS = 3000
_CALL_COST = 100_000


def pass_cost(objective: Objective, parameters: Vector) -> float:
    sample, scores = objective.sample, len(parameters) / (objective.source.n_features + 1)
    per_value = scores * (1.5 if sample.is_sparse else 0.1) + (0.1 if objective.source.in_memory else 3.0)
    return (
        objective.n_rows * (values_per_row(sample) * per_value + 5 * scores)
        + 30 * len(parameters)
        + _CALL_COST
    )


def has_hessian(memory: Memory) -> bool:
    return "factor" in memory or "whitening" in memory


def solve(objective: Objective, memory: Memory, vector: Vector) -> Vector:
    """The vector times the best estimate so far of the inverse Hessian."""
    if "whitening" in memory:
        return memory["whitening"] @ (vector @ memory["whitening"])
    if "factor" in memory:
        return lapack.dpotrs(memory["factor"].T, vector, lower=True)[0]
    if "diagonal" in memory:
        return vector / memory["diagonal"]
    return vector / (_model(objective).max_curvature + objective.penalty)


def refresh(objective: Objective, parameters: Vector, memory: Memory) -> bool:
    """Computes a better estimate if one is due, and says whether it did."""
    size, cost = len(parameters), pass_cost(objective, parameters)
    credit = float(memory.get("credit", cost)) + cost
    memory["credit"] = np.array(credit)
    rows = min(objective.n_rows, max(10 * size, 1000, 3 * int(memory.get("rows", 0))))
    row_cost = 0.012 * size**2 + 1.5 * size + 30
    affordable = (credit - 0.01 * size**3 - 3 * _CALL_COST) / row_cost
    is_tiny = objective.n_rows * row_cost + 0.01 * size**3 < 2 * _CALL_COST
    if size <= _MOST_PARAMETERS and (affordable >= rows or is_tiny):
        rows = max(rows, int(min(affordable, 150 * size)))
        rows = (
            objective.n_rows if is_tiny or rows > min(len(objective.sample), objective.n_rows / 2) else rows
        )
        memory.update(credit=np.array(0.0), rows=np.array(rows))
        _factorise(objective, parameters, memory, rows)
        return True
    if objective.sample.is_sparse and not has_hessian(memory) and "diagonal" not in memory:
        diagonal = objective.workers.total(_diagonal, objective.model, parameters) / objective.total_weight
        diagonal += objective.penalty
        memory["diagonal"] = np.where(diagonal > 0, diagonal, 1.0)
        return True
    return False


def _factorise(objective: Objective, parameters: Vector, memory: Memory, rows: int) -> None:
    model, size = _model(objective), len(parameters)
    penalty = np.broadcast_to(objective.penalty, size)
    memory.pop("whitening", None)
    if rows < objective.n_rows:
        sample = objective.sample.spread(rows)
        hessian = LocalWorkers(ArraySource(sample).shards()).total(_hessian, model, parameters)
        hessian /= sample.total_weight or 1.0
        hessian.flat[:: size + 1] += _doubt(hessian, sample, rows)
    else:
        hessian = objective.workers.total(_hessian, model, parameters) / objective.total_weight
        objective.examples += rows
    if model.per_class:
        # Raising every intercept alike changes nothing; without curvature there, rounding would move them.
        intercepts = slice(objective.source.n_features, None, objective.source.n_features + 1)
        hessian[intercepts, intercepts] += hessian[-1, -1]
    diagonal = hessian.diagonal() + penalty
    # One-hot columns without a penalty make it singular.
    hessian.flat[:: size + 1] = np.where(diagonal > 0, diagonal * (1 + 1e-10), 1.0) + 1e-14 * diagonal.max()
    factor, failed = lapack.dpotrf(hessian.T, lower=True)
    wants_every_digit = objective.tolerance < 1e-12 and not penalty.any()
    is_delicate = failed or (factor.diagonal() ** 2 < (1e-3 if wants_every_digit else 1e-7) * diagonal).any()
    if (
        is_delicate
        and not model.per_class
        and objective.source.in_memory
        and objective.n_rows * size**2 < 2e8
    ):
        root = model.hessian_root(parameters, objective.sample) / np.sqrt(objective.total_weight)
        memory["whitening"] = _whitening(np.vstack([root, np.diag(np.sqrt(penalty))]), objective.sample)
    elif not failed:
        memory["factor"] = factor.T


def _doubt(hessian: Array, sample: Batch, rows: int) -> Vector:
    """Curvature to add for what a sample missed: a rare feature would otherwise get an enormous step."""
    if sample.is_sparse:
        return np.full(len(hessian), hessian[-1, -1] / rows)
    width = sample.X.shape[1] + 1
    columns = np.arange(len(hessian))
    last = columns // width * width + width - 1
    own, intercept = hessian.diagonal(), hessian[last, last]
    is_constant = (own * intercept - hessian[columns, last] ** 2 <= 1e-9 * own * intercept) & (
        columns != last
    )
    # A constant other than 0 is a standardised column, all of whose spread is in the rows that were left out.
    return is_constant * intercept * np.where(own > 0, 1.0, 1 / rows)


def _whitening(root: Array, sample: Batch) -> Array:
    """W with W Wᵀ the pseudo-inverse of rootᵀ root, without forming that product and squaring its condition."""
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1.0
    _, singular, directions = np.linalg.svd(np.linalg.qr(root / lengths, mode="r"), full_matrices=False)
    # Below the rounding of the data itself, a direction is noise.
    kept = singular > singular[0] * (1e-7 if sample.X.dtype == np.float32 else 1e-13)
    return np.ascontiguousarray(directions[kept].T / singular[kept] / lengths[:, None])


def _model(objective: Objective) -> Any:
    return objective.model


def _hessian(batch: Batch, model: Any, parameters: Vector) -> Array:
    return model.hessian(parameters, batch)


def _diagonal(batch: Batch, model: Any, parameters: Vector) -> Vector:
    return model.hessian_diagonal(parameters, batch)
