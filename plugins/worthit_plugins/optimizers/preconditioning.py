"""Estimates of the inverse Hessian of a linear model: from its diagonal, from a sample, or exact."""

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
)


def has_hessian(memory: Memory) -> bool:
    return "factor" in memory or "whitening" in memory


def is_trusted(memory: Memory) -> bool:
    """Whether there is a Hessian, from rows that showed every feature."""
    return has_hessian(memory) and not memory["missed"]


def solve(objective: Objective, memory: Memory, vector: Vector) -> Vector:
    """The vector times the best estimate so far of the inverse Hessian."""
    if "whitening" in memory:
        return memory["whitening"] @ (vector @ memory["whitening"])
    if "factor" in memory:
        return lapack.dpotrs(memory["factor"].T, vector, lower=True)[0]
    if "diagonal" in memory:
        return vector / memory["diagonal"]
    return vector / (_model(objective).max_curvature + objective.penalty)


def measure_diagonal(objective: Objective, parameters: Vector, memory: Memory) -> None:
    diagonal = objective.total(_diagonal, objective.model, parameters) / objective.total_weight
    diagonal += objective.penalty
    memory["diagonal"] = np.where(diagonal > 0, diagonal, 1.0)


def measure_hessian(objective: Objective, parameters: Vector, memory: Memory, rows: int) -> Vector | None:
    """Factorises the Hessian of this many rows, with as many digits as its condition calls for.

    If that is the Hessian everywhere, but for rounding that stays harmless, it returns its diagonal.
    """
    model, size = _model(objective), len(parameters)
    penalty = objective.penalty + np.zeros(size)
    memory.pop("whitening", None)
    if objective.tolerance > 1e-12 and "needs_float64" not in memory:
        hessian = _mean_hessian(objective, parameters, memory, rows, "float32")
        diagonal = hessian.diagonal().copy()
        factor, least_pivot = _cholesky(hessian, penalty)
        if least_pivot > 1e-5:
            memory["factor"] = factor
            is_exact = model.is_quadratic and rows == objective.n_rows and least_pivot > 1e-3
            return diagonal if is_exact else None
        memory["needs_float64"] = np.array(True)
    factor, least_pivot = _cholesky(_mean_hessian(objective, parameters, memory, rows, "float64"), penalty)
    wants_every_digit = objective.tolerance < 1e-12 and not penalty.any()
    is_small = objective.source.in_memory and objective.n_rows * size**2 < 2e8
    if least_pivot < (1e-3 if wants_every_digit else 1e-7) and is_small and not model.per_class:
        objective.examples += objective.n_rows
        root = model.hessian_root(parameters, objective.sample) / np.sqrt(objective.total_weight)
        memory["whitening"] = _whitening(np.vstack([root, np.diag(np.sqrt(penalty))]), objective.sample)
    elif least_pivot > 0:
        memory["factor"] = factor
    return None


def _mean_hessian(objective: Objective, parameters: Vector, memory: Memory, rows: int, dtype: str) -> Array:
    model = _model(objective)
    if rows < objective.n_rows:
        sample = objective.sample.spread(rows)
        hessian = LocalWorkers(ArraySource(sample).shards()).total(_hessian, model, parameters, dtype)
        objective.examples += len(sample)
        hessian /= sample.total_weight or 1.0
        doubt = _doubt(hessian, sample, rows, dtype)
        hessian.flat[:: len(hessian) + 1] += doubt
        memory["missed"] = np.array(doubt.any())
    else:
        memory["missed"] = np.array(False)
        hessian = objective.total(_hessian, model, parameters, dtype) / objective.total_weight
    if model.per_class:
        # Raising every intercept alike changes nothing; without curvature there, rounding would move them.
        intercepts = slice(objective.source.n_features, None, objective.source.n_features + 1)
        hessian[intercepts, intercepts] += hessian[-1, -1]
    return hessian


def _cholesky(hessian: Array, penalty: Vector) -> tuple[Array, float]:
    """The factor, and the least share of a column's curvature that the columns before it leave unexplained."""
    diagonal = hessian.diagonal() + penalty
    # One-hot columns without a penalty make it singular.
    diagonal = np.where(diagonal > 0, diagonal * (1 + 1e-10), 1.0)
    hessian.flat[:: len(hessian) + 1] = diagonal
    factor, failed = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)
    least_pivot = float((factor.diagonal() ** 2 / diagonal).min())
    return factor.T, least_pivot if least_pivot > 0 and not failed else 0.0


def _doubt(hessian: Array, sample: Batch, rows: int, dtype: str) -> Vector:
    """Curvature to add for what a sample missed: a rare feature would otherwise get an enormous step."""
    width = sample.X.shape[1] + 1
    columns = np.arange(len(hessian))
    last = columns // width * width + width - 1
    own, intercept = hessian.diagonal(), hessian[last, last]
    is_constant = (
        own * intercept - hessian[columns, last] ** 2
        <= (1e-4 if dtype == "float32" else 1e-9) * own * intercept
    ) & (columns != last)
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


def _hessian(batch: Batch, model: Any, parameters: Vector, dtype: str) -> Array:
    return model.hessian(parameters, batch, dtype)


def _diagonal(batch: Batch, model: Any, parameters: Vector) -> Vector:
    return model.hessian_diagonal(parameters, batch)
