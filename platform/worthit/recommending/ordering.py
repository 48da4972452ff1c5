"""The orders in which a user's items can come. Each returns item numbers and scores, best first.

Row r of `seen` holds the items to leave out of list r, and the mask `allowed` those that any list may have.
"""

from collections.abc import Callable

import numpy as np

from worthit.lanes import aligned
from worthit.recommending.factors import Factors, with_ones
from worthit.recommending.predictor import ItemWeights
from worthit.recommending.products import add_sparse_product, dense_product
from worthit.recommending.rows import Rows
from worthit.recommending.selection import best_columns

Lists = tuple[np.ndarray, np.ndarray]
Mask = np.ndarray | None

_CANDIDATES = 100
# A logistic curve for the chance that a rating is above the mean, given an error of 0.8 standard deviations.
_LIKING_SLOPE = 1.7 / 0.8


def top_by_factors(factors: Factors, users: np.ndarray, seen: Rows, n: int, allowed: Mask = None) -> Lists:
    """By predicted rating."""
    user_factors = with_ones(factors.tastes[users]).T
    features = aligned(np.column_stack([factors.features, factors.offsets]).T)
    index = np.arange(len(features), dtype=np.int32)

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        dense_product(aligned(user_factors[:, first:last]), features, index, buffer)

    return best_columns(fill, len(factors.features), seen, n, allowed)


def top_by_function(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    users: np.ndarray,
    seen: Rows,
    n_items: int,
    n: int,
    allowed: Mask = None,
) -> Lists:
    """By whatever `predict(users, items)` gives."""

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        pairs = np.repeat(users[first:last], n_items), np.tile(np.arange(n_items), last - first)
        buffer[: last - first, :n_items] = predict(*pairs).reshape(-1, n_items)

    return best_columns(fill, n_items, seen, n, allowed)


def top_by_popularity(shares: np.ndarray, seen: Rows, n: int, allowed: Mask = None) -> Lists:
    """By the share of users who have the item."""

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        buffer[:, : len(shares)] = shares

    return best_columns(fill, len(shares), seen, n, allowed)


def top_by_likelihood(
    weights: ItemWeights,
    history: Rows,
    seen: Rows,
    n: int,
    allowed: Mask,
    rate: Callable[[np.ndarray], np.ndarray] | None,
) -> Lists:
    """By P(pick) × P(like). `rate` gives the standardised ratings of a matrix of items, with a row for each user."""
    width, rows = len(weights.base), history.row_of_entries
    strengths = Rows(history.starts, history.columns, np.sqrt(np.minimum(history.values, 1)))
    repeats = len(history.columns) > len(seen.columns)

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        scores, entries = buffer[: last - first, :width], slice(history.starts[first], history.starts[last])
        scores[:] = weights.base
        add_sparse_product(strengths, weights.neighbours, first, last, buffer)
        if repeats:
            own = rows[entries] - first, history.columns[entries]
            again = scores[own] + weights.own_weight * history.values[entries]
        if weights.trend is not None:
            scores *= weights.trend
        if repeats:
            scores[own] = again if weights.repeat is None else again * weights.repeat[own[1]]

    items, picks = best_columns(fill, width, seen, n if rate is None else max(_CANDIDATES, 3 * n), allowed)
    if rate is None:
        return items, picks
    liking = 0.5 + 0.5 * np.tanh(_LIKING_SLOPE / 2 * rate(np.maximum(items, 0)))
    scores = picks * np.where(picks > 0, liking, 1)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n]
    return np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1)
