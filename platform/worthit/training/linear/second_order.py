"""The curvature of linear models: for step sizes, and for Newton's method."""

from typing import Any

import numpy as np
from scipy import sparse

from worthit.simd import aligned_zeros, frozen
from worthit.training.aliases import Array, Vector
from worthit.training.batch import Batch
from worthit.training.curvature import top_eigenvalue
from worthit.training.linear import rows as kernels
from worthit.training.linear.gram import gram
from worthit.training.linear.standardised import Standardised
from worthit.training.objective import values_per_row

_BLOCK_VALUES = 100_000
_WIDEST_WITHOUT_BLAS = 128


def safe_rate(curvature: float, sample: Batch, batch_size: int, penalty: float) -> float:
    """1 / (c (4 R² / b + L (1 − 1 / b)) + λ), for mean squared row length R² and top eigenvalue L of XᵀX / m.

    That is a quarter of the way to an example's own optimum when b = 1, and the classical 1 / L for large b.
    """
    per_row = values_per_row(sample)
    wanted = 32_000 / per_row if batch_size == 1 else max(250_000 / per_row, min(batch_size, 2e7 / per_row))
    rows = sample.spread(max(int(wanted), 64))
    if rows.is_sparse:
        X = _with_intercept(rows, _shares(rows) ** 0.5)
        squares = float(X.data @ X.data)
    else:
        X = design(rows, _shares(rows) ** 0.5)
        squares = float(np.einsum("ij,ij->", X, X))
    transposed = X.T
    top = top_eigenvalue(lambda v: transposed @ (X @ v), X.shape[1], rounds=12) if batch_size > 1 else 0.0
    return 1 / (curvature * (4 * squares / batch_size + top * (1 - 1 / batch_size)) + penalty)


def longest_row(batch: Batch) -> float:
    """The greatest squared length of a row with its intercept, times its weight over the mean weight."""
    longest, block = 0.0, max(int(_BLOCK_VALUES / values_per_row(batch)), 1)
    for start in range(0, len(batch), block):
        rows = batch.take(slice(start, start + block))
        X = (_with_intercept if rows.is_sparse else design)(rows, np.sqrt(_weights(rows)))
        longest = max(longest, float((X * X).sum(axis=1).max()))
    return longest * len(batch) / batch.total_weight


def design(batch: Batch, factors: Vector, dtype: Any = np.float64) -> Array:
    """The rows as a dense matrix with the intercept's column of ones, each times its factor."""
    X = Standardised.of(batch.X.toarray() if batch.is_sparse else batch.X)
    out = aligned_zeros(len(batch), X.transform.shape[1], dtype)
    kernels.design(frozen(X.raw), X.transform, frozen(factors, np.float64), out)
    return out[:, : X.shape[1] + 1]


def hessian_root(batch: Batch, model: Any, parameters: Vector, dtype: Any = np.float64) -> Array:
    """A, for which AᵀA is the Hessian of the summed loss of a model with one score."""
    return design(batch, _root_curvatures(batch, model, parameters), dtype)


def hessian(batch: Batch, model: Any, parameters: Vector, dtype: Any) -> Array:
    """The Hessian of the summed loss. With a score for each class it is softmax's, (diag p − p pᵀ) ⊗ x xᵀ."""
    is_narrow = len(parameters) <= _WIDEST_WITHOUT_BLAS and not (model.per_class or batch.is_sparse)
    if is_narrow and np.dtype(dtype) == np.float32:
        return gram(Standardised.of(batch.X), _root_curvatures(batch, model, parameters))
    total = np.zeros((len(parameters), len(parameters)))
    block = max(_BLOCK_VALUES // len(parameters), min(4 * len(parameters), 2048))
    for start in range(0, len(batch), block):
        rows = batch.take(slice(start, start + block))
        if not model.per_class:
            root = hessian_root(rows, model, parameters, dtype)
            total += root.T @ root
            continue
        X = design(rows, np.sqrt(_weights(rows)), dtype)
        probabilities = model.predict(parameters, rows.X).astype(dtype)
        shared = (probabilities[:, :, None] * X[:, None, :]).reshape(len(X), -1)
        total -= shared.T @ shared
        for k, own in enumerate(np.split(shared.T @ X, probabilities.shape[1])):
            span = slice(k * len(own), (k + 1) * len(own))
            total[span, span] += own
    return total


def hessian_diagonal(batch: Batch, model: Any, parameters: Vector) -> Vector:
    """The diagonal of `hessian`, for sparse rows."""
    curvatures = model.curvatures(model.scores(parameters, batch.X)) * _weights(batch)[:, None]
    X = batch.X
    squares = type(X)((X.data * X.data, X.indices, X.indptr), shape=X.shape)
    return np.vstack([squares.T @ curvatures, curvatures.sum(axis=0)]).T.ravel()


def _root_curvatures(batch: Batch, model: Any, parameters: Vector) -> Vector:
    if model.has_own_curvatures:
        return np.sqrt(_weights(batch) * model.curvatures(model.scores(parameters, batch.X))[:, 0])
    if batch.weights is None:
        return np.full(len(batch), model.max_curvature**0.5)
    return np.sqrt(batch.weights * model.max_curvature)


def _weights(batch: Batch) -> Vector:
    return np.ones(len(batch)) if batch.weights is None else batch.weights


def _shares(batch: Batch) -> Vector:
    return _weights(batch) / batch.total_weight if batch.total_weight else np.full(len(batch), 1 / len(batch))


def _with_intercept(batch: Batch, factors: Vector) -> Any:
    # Only the columns in use, so that the work does not grow with a hashed width.
    used, columns = np.unique(batch.X.indices, return_inverse=True)
    values = batch.X.data * np.repeat(factors, np.diff(batch.X.indptr))
    X = sparse.csr_array((values, columns, batch.X.indptr), shape=(len(batch), len(used)))
    return sparse.hstack([X, sparse.csr_array(factors[:, None])], format="csr")
