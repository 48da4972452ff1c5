"""Top-N lists, with ids, titles and marked fallbacks."""

from dataclasses import replace

import numpy as np
import polars as pl

from worthit.errors import InputError, unknown
from worthit.recommending import ordering
from worthit.recommending.factors import Factors
from worthit.recommending.parts import Catalogue, ModelParts, UserGroup
from worthit.recommending.predictor import RANKINGS
from worthit.recommending.rows import Rows

MOST_LISTED = 100_000_000
_CELLS_AT_ONCE = 80_000
# In the order of `ModelParts.groups_of`, and for items that are rated, only described, and unknown.
_USER_FALLBACKS = ("folded-in", "", "new-user")
_ITEM_FALLBACKS = ("", "content", "new-item")
_FALLBACKS = ["+".join(filter(None, (user, item))) for user in _USER_FALLBACKS for item in _ITEM_FALLBACKS]


def fallbacks(model: ModelParts, who: np.ndarray, items: np.ndarray) -> pl.Series:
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


def top_lists(
    model: ModelParts, users: pl.Series, n: int, by: str, repeats: bool, allowed: ordering.Mask
) -> pl.DataFrame:
    items, scores, who = top_numbers(model, users, n, by, repeats, allowed)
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


def top_numbers(
    model: ModelParts, users: pl.Series, n: int, by: str, repeats: bool = False, allowed: ordering.Mask = None
) -> tuple[np.ndarray, ...]:
    """A row of item numbers and one of scores for each user, and the group that each belongs to."""
    if by not in RANKINGS:
        raise unknown("ranking", by, RANKINGS)
    if by not in (model.ranking, "likely", "popularity"):
        model.require_scale()
    n = checked_length(n, len(model.catalogue.ids), len(users))
    items, scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), np.float32)
    who = np.empty(len(users), np.int8)
    step = max(_CELLS_AT_ONCE // max(n, 10), 1)
    for index, (group, rows, members) in enumerate(model.groups_of(users)):
        who[rows] = index
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            items[rows[part]], scores[rows[part]] = _ranked(
                model, group, members[part], n, by, repeats, allowed
            )
    return items, scores, who


def _ranked(
    model: ModelParts,
    group: UserGroup | None,
    users: np.ndarray,
    n: int,
    by: str,
    repeats: bool,
    allowed: ordering.Mask,
) -> ordering.Lists:
    catalogue = model.catalogue
    history = group.history(users) if group else Rows.empty(len(users))
    everything = Rows.empty(len(users)) if repeats else history
    seen = everything.between(0, catalogue.n_rated)
    rated, unrated = (None, None) if allowed is None else np.split(allowed, [catalogue.n_rated])

    def rate(users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return model.standardised_ratings(group, users, items)

    def rate_rows(items: np.ndarray) -> np.ndarray:
        return rate(np.repeat(users, items.shape[1]), items.ravel()).reshape(items.shape)

    if by == "popularity":
        return ordering.top_by_popularity(catalogue.shares, seen, n, rated)
    if by == "likely":
        weights = model.weights if group else replace(model.weights, base=model.weights.strangers, trend=None)
        history = history.between(0, catalogue.n_rated)
        return ordering.top_by_likelihood(
            weights, history, seen, n, rated, rate_rows if model.scale else None
        )
    if by == "unrated":
        first, last = catalogue.n_rated, len(catalogue.ids)
        if first == last:
            raise InputError(
                "The model knows no item that nobody has rated. They come from the --items file."
            )
        content = (group or model.trained).content.of_items(slice(first, last))
        content = content if group else content.fold_in(Rows.empty(1))
        items, scores = ordering.top_by_factors(content, users, everything.between(first, last), n, unrated)
        return np.where(items < 0, -1, items + first), scores
    if group and isinstance(group.predictor, Factors):
        return ordering.top_by_factors(group.predictor, users, seen, n, rated)
    return ordering.top_by_function(rate, users, seen, catalogue.n_rated, n, rated)
