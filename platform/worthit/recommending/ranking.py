"""The three orders in which a user's unseen items can come. Each returns item numbers and scores, best first."""

from collections.abc import Callable

import numpy as np

from worthit.lanes import aligned
from worthit.recommending.factors import Factors, with_ones
from worthit.recommending.products import add_sparse_product, dense_product
from worthit.recommending.rows import Rows
from worthit.recommending.selection import best_columns

Ranked = tuple[np.ndarray, np.ndarray]

_CANDIDATES = 100
# A logistic curve for the chance that a rating is above the mean, given an error of 0.8 standard deviations.
_LIKING_SLOPE = 1.7 / 0.8


def top_by_factors(factors: Factors, users: np.ndarray, seen: Rows, n: int) -> Ranked:
    """By predicted rating. Row r of `seen` holds the items to leave out for `users[r]`."""
    tastes = with_ones(factors.tastes[users]).T
    features = aligned(np.column_stack([factors.features, factors.offsets]).T)
    index = np.arange(len(features), dtype=np.int32)

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        dense_product(aligned(tastes[:, first:last]), features, index, buffer)

    return best_columns(fill, len(factors.features), seen, n)


def top_by_function(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    users: np.ndarray,
    seen: Rows,
    n_items: int,
    n: int,
) -> Ranked:
    """By whatever `predict(users, items)` gives."""

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        pairs = np.repeat(users[first:last], n_items), np.tile(np.arange(n_items), last - first)
        buffer[: last - first, :n_items] = predict(*pairs).reshape(-1, n_items)

    return best_columns(fill, n_items, seen, n)


def top_by_popularity(shares: np.ndarray, seen: Rows, n: int) -> Ranked:
    """By the share of users who have the item."""

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        buffer[:, : len(shares)] = shares

    return best_columns(fill, len(shares), seen, n)


def top_by_likelihood(
    neighbours: Rows, base: np.ndarray, seen: Rows, n: int, rate: Callable[[np.ndarray], np.ndarray] | None
) -> Ranked:
    """By P(pick) × P(like). `rate` gives the standardised ratings of a matrix of items, with a row for each user."""
    history = seen.ones()

    def fill(first: int, last: int, buffer: np.ndarray) -> None:
        buffer[: last - first, : len(base)] = base
        add_sparse_product(history, neighbours, first, last, buffer)

    items, picks = best_columns(fill, len(base), seen, n if rate is None else max(_CANDIDATES, 3 * n))
    if rate is None:
        return items, picks
    liking = 0.5 + 0.5 * np.tanh(_LIKING_SLOPE / 2 * rate(np.maximum(items, 0)))
    scores = picks * np.where(picks > 0, liking, 1)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n]
    return np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1)
