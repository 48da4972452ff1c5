"""How much having one item says about picking another.

Among the most-rated items the weights are EASE (Steck, 2019): with X the matrix of who has what, from 0 to 1,

    P = (XᵀX + λI)⁻¹        weight[i, j] = −P[i, j] / P[j, j]

which regresses each item on all the others. That takes a square matrix, so a pair with a rarer item gets

    weight[i, j] = Σ over users u of both, (items of u)^−¾, divided by (users of i + λ)

Only each item's strongest weights are kept, so memory grows with the number of items, not with its square.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from worthit.recommending import Ratings, Rows, add_sparse_product, best_columns

MOST_RATED = 4000
_TIE_BREAK = 0.01
_KEPT = 512
_KEPT_OF_RARE = 64
# Damps heavy users, whose many overlaps would otherwise add up to more than any regression gives.
_POWER = 0.75

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]


def neighbour_weights(ratings: Ratings, reg: float, most_rated: int = MOST_RATED) -> Rows:
    """Row i holds the weights from item i to others. The values of `ratings` are those of X."""
    starts, columns, values = ratings.by_user.arrays
    # With starts as narrow as the columns, scipy copies nothing.
    X = sparse.csr_array((values, columns, starts.astype(np.int32)), (ratings.n_users, ratings.n_items))
    is_common = np.zeros(ratings.n_items, bool)
    is_common[np.argsort(-np.bincount(columns), kind="stable")[:most_rated]] = True
    common, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common)
    parts = [_regressions(X, common, reg)]
    if len(rare):
        parts += [_overlaps(X, common, rare, reg), _overlaps(X, rare, None, reg)]
    sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    return Rows.group(sources, targets, weights, ratings.n_items)


def base_scores(weights: Rows, shares: np.ndarray) -> np.ndarray:
    """What every user's score for an item starts from: the popularity that the weights leave unexplained.

    It counts for more the more of it there is, so on very sparse data lists lean on popularity.
    """
    explained = np.bincount(weights.columns, weights.values * shares[weights.row_of_entries], len(shares))
    left = np.maximum(shares - explained, 0)
    return (np.sqrt(left.sum() / shares.sum()) * left + _TIE_BREAK * shares).astype(np.float32)


def _gram(X: Any) -> np.ndarray:
    audiences, histories = _rows(X.tocsc()), _rows(X)
    gram = np.zeros((X.shape[1],) * 2, np.float32)
    audiences.in_shares(
        lambda first, last: add_sparse_product(audiences, histories, first, last, gram[first:])
    )
    return gram


def _regressions(X: Any, items: np.ndarray, reg: float) -> Entries:
    count, gram = len(items), _gram(X[:, items])
    # Against counts in the millions, a fixed λ would be lost to float32's rounding.
    gram[np.diag_indices(count)] += max(reg, 1e-3 * gram.max())
    factor, _ = lapack.spotrf(gram.T, overwrite_a=True)
    inverse, _ = lapack.spotri(factor, overwrite_c=True)
    weights = inverse.T
    diagonal = weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    weights += weights.T
    weights /= -diagonal
    sizes = np.abs(weights)
    dropped = count - 1 - _KEPT
    sources, targets = np.nonzero(sizes > (np.partition(sizes, dropped)[:, [dropped]] if dropped > 0 else 0))
    return items[sources], items[targets], weights[sources, targets]


def _overlaps(X: Any, sources: np.ndarray, targets: np.ndarray | None, reg: float) -> Entries:
    """With no `targets`, towards every item."""
    audiences, histories = _rows(X[:, sources].tocsc()), _rows(X if targets is None else X[:, targets])
    targets = np.arange(X.shape[1]) if targets is None else targets
    sizes = np.add.reduceat(audiences.values, audiences.starts[:-1])
    audiences.values[:] *= (np.diff(X.indptr) ** -_POWER).astype(np.float32)[audiences.columns]

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        buffer[:] = 0
        add_sparse_product(audiences, histories, first, last, buffer)

    best, sums = best_columns(fill, len(targets), Rows.empty(len(sources)), _KEPT_OF_RARE)
    rows, ranks = np.nonzero((sums > 0) & (targets[best] != sources[:, None]))
    return sources[rows], targets[best[rows, ranks]], sums[rows, ranks] / (sizes[rows] + reg)


def _rows(matrix: Any) -> Rows:
    """The rows of a CSR matrix, or the columns of a CSC one."""
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)
