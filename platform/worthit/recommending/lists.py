"""Top-N lists, with ids, titles and marked fallbacks."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from worthit.errors import InputError, unknown
from worthit.recommending import ranking
from worthit.recommending.contracts import RANKINGS
from worthit.recommending.factors import Factors
from worthit.recommending.knowledge import Audience, Catalogue
from worthit.recommending.rows import Rows

if TYPE_CHECKING:
    from worthit.recommending.model import RecommenderModel

MOST_LISTED = 100_000_000
_CELLS_AT_ONCE = 80_000
# In the order of `RecommenderModel.audiences`, and for items that are rated, only described, and unknown.
_USER_FALLBACKS = ("folded-in", "", "new-user")
_ITEM_FALLBACKS = ("", "content", "new-item")
_FALLBACKS = ["+".join(filter(None, (user, item))) for user in _USER_FALLBACKS for item in _ITEM_FALLBACKS]


def fallbacks(model: "RecommenderModel", who: np.ndarray, items: np.ndarray) -> pl.Series:
    """For each pair, what stood in for a trained user or a rated item. Null if nothing had to."""
    what = np.where(items < 0, 2, items >= model.catalogue.n_rated)
    return pl.Series([name or None for name in _FALLBACKS]).gather(who * len(_ITEM_FALLBACKS) + what)


def checked_length(n: int, items: int, lists: int = 1) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"The length of a list must be a whole number of at least 1, but got {n!r}.")
    if min(n, items) * lists > MOST_LISTED:
        raise InputError(
            f"{lists:,} lists of {n:,} pass the limit of {MOST_LISTED:,} rows. Ask for fewer at a time."
        )
    return min(n, items)


def with_labels(
    frame: pl.DataFrame, catalogue: Catalogue, items: np.ndarray, fallback: pl.Series
) -> pl.DataFrame:
    if catalogue.titles is not None:
        frame = frame.with_columns(title=catalogue.titles.gather(items))
    return frame.with_columns(fallback=fallback) if fallback.count() else frame


def top_lists(model: "RecommenderModel", users: pl.Series, n: int, by: str) -> pl.DataFrame:
    items, scores, who = top_numbers(model, users, n, by)
    rows, ranks = np.nonzero(items >= 0)
    items, scores = items[rows, ranks], scores[rows, ranks]
    frame = pl.DataFrame(
        {
            "user": users.gather(rows),
            "item": model.catalogue.ids.gather(items),
            "rank": ranks + 1,
            "score": model.scale.restored(scores)
            if by in ("rating", "unrated") and model.scale
            else scores.astype(float),
        }
    )
    return with_labels(frame, model.catalogue, items, fallbacks(model, who[rows], items))


def top_numbers(model: "RecommenderModel", users: pl.Series, n: int, by: str) -> tuple[np.ndarray, ...]:
    """A row of item numbers and one of scores for each user, and the audience that each belongs to."""
    if by not in RANKINGS:
        raise unknown("ranking", by, RANKINGS)
    if by not in (model.ranking, "likely", "popularity"):
        model.require_scale()
    n = checked_length(n, len(model.catalogue.ids), len(users))
    items, scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), np.float32)
    who = np.empty(len(users), np.int8)
    step = max(_CELLS_AT_ONCE // max(n, 10), 1)
    for index, (audience, rows, members) in enumerate(model.audiences(users)):
        who[rows] = index
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            items[rows[part]], scores[rows[part]] = _ranked(model, audience, members[part], n, by)
    return items, scores, who


def _ranked(
    model: "RecommenderModel", audience: Audience | None, users: np.ndarray, n: int, by: str
) -> ranking.Ranked:
    catalogue = model.catalogue
    everything = audience.seen.take(users) if audience else Rows.empty(len(users))
    seen = everything.between(0, catalogue.n_rated)

    def rate(users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return model.standardised_ratings(audience, users, items)

    def rate_rows(items: np.ndarray) -> np.ndarray:
        return rate(np.repeat(users, items.shape[1]), items.ravel()).reshape(items.shape)

    if by == "popularity":
        return ranking.top_by_popularity(catalogue.shares, seen, n)
    if by == "likely":
        base = catalogue.base_scores if audience else catalogue.shares
        return ranking.top_by_likelihood(
            catalogue.neighbours, base, seen, n, rate_rows if model.scale else None
        )
    if by == "unrated":
        first, last = catalogue.n_rated, len(catalogue.ids)
        if first == last:
            raise InputError(
                "The model knows no item that nobody has rated. They come from the --items file."
            )
        content = (audience or model.trained).content.of_items(slice(first, last))
        content = content if audience else content.fold_in(Rows.empty(1))
        items, scores = ranking.top_by_factors(content, users, everything.between(first, last), n)
        return np.where(items < 0, -1, items + first), scores
    if audience and isinstance(audience.predictor, Factors):
        return ranking.top_by_factors(audience.predictor, users, seen, n)
    return ranking.top_by_function(rate, users, seen, catalogue.n_rated, n)
