"""How good a model is on ratings that it has not seen."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from worthit.recommending.lists import top_numbers
from worthit.recommending.model import RecommenderModel
from worthit.recommending.ratings import Ratings, positions
from worthit.recommending.rows import Rows

# Lists are scored for at most this many users, evenly spaced.
MOST_USERS = 20_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`answers` has, for each pair, the predicted rating, or for a log the gain of the rank at which it came."""

    metrics: dict[str, float]
    answers: np.ndarray


def evaluate(
    model: RecommenderModel, test: Ratings, n: int = 10, liked: float | None = None, by: str | None = None
) -> Evaluation:
    """RMSE and MAE on every pair, and NDCG, recall and coverage of the top n among all unseen items.

    An item is relevant if it is rated `liked` or more; by default, above the mean. In a log every item is.
    """
    if model.scale is None:
        metrics, gains = _score_lists(model, test, np.ones(len(test), bool), n, by)
        return Evaluation(metrics, gains)
    predictions = predicted(model, test)
    errors = predictions - test.values
    is_relevant = test.values > model.scale.mean if liked is None else test.values >= liked
    metrics = {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}
    return Evaluation(metrics | _score_lists(model, test, is_relevant, n, by)[0], predictions)


def predicted(model: RecommenderModel, pairs: Ratings) -> np.ndarray:
    return model.rate(pairs.user_ids.gather(pairs.users), pairs.item_ids.gather(pairs.items))[
        "prediction"
    ].to_numpy()


def has_seen(model: RecommenderModel, pairs: Ratings) -> np.ndarray:
    """Which of the pairs the model was trained on."""
    return among(pairs, model.trained.ids, model.catalogue.ids, model.trained.seen)


def among(pairs: Ratings, user_ids: pl.Series, item_ids: pl.Series, entries: Rows) -> np.ndarray:
    """Which of the pairs are in `entries`, whose rows and sorted columns have these ids."""
    users, items = (
        positions(pairs.user_ids, user_ids)[pairs.users],
        positions(pairs.item_ids, item_ids)[pairs.items],
    )
    present = entries.row_of_entries.astype(np.int64) * len(item_ids) + entries.columns
    wanted = users.astype(np.int64) * len(item_ids) + items
    nearest = np.minimum(np.searchsorted(present, wanted), len(present) - 1)
    return (present[nearest] == wanted) & (users >= 0) & (items >= 0)


def _score_lists(
    model: RecommenderModel, test: Ratings, is_relevant: np.ndarray, n: int, by: str | None
) -> tuple[dict[str, float], np.ndarray]:
    """Also the gain 1 / log₂(1 + rank) of each pair: 0 if it was not listed, NaN if its user was not scored."""
    wanted = np.bincount(test.users[is_relevant], minlength=test.n_users)
    users = np.flatnonzero(wanted)
    gains = np.full(len(test), np.nan)
    if not len(users):
        return {}, gains
    users = users[:: -(-len(users) // MOST_USERS)]
    lists = top_numbers(model, test.user_ids.gather(users), n, by or model.ranking)[0]
    row_of_user = np.full(test.n_users, -1)
    row_of_user[users] = np.arange(len(users))
    scored = np.flatnonzero(is_relevant & (row_of_user[test.users] >= 0))
    rows, items = (
        row_of_user[test.users[scored]],
        positions(test.item_ids, model.catalogue.ids)[test.items[scored]],
    )
    discounts = 1 / np.log2(np.arange(2, lists.shape[1] + 2))
    gains[scored] = 0
    for rank, discount in enumerate(discounts):
        gains[scored[(lists[rows, rank] == items) & (items >= 0)]] = discount
    ideal = np.cumsum(discounts)[np.minimum(wanted[users], len(discounts)) - 1]
    metrics = {
        "ndcg": np.mean(np.bincount(rows, gains[scored]) / ideal),
        "recall": np.mean(np.bincount(rows, gains[scored] > 0) / wanted[users]),
        "coverage": len(np.unique(lists[lists >= 0])) / len(model.catalogue.ids),
    }
    return {name: float(value) for name, value in metrics.items()}, gains
