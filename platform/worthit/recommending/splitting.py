"""Which ratings are held out, as a splitter plugin decides."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from worthit import registry
from worthit.data.hashing import hash_texts, mix
from worthit.errors import InputError
from worthit.experiments import Split, SplitInput, make_split
from worthit.recommending.period import Period
from worthit.recommending.ratings import Ratings


def split_ratings(ratings: Ratings, columns: Mapping[str, str], share: float, split: Any, seed: int) -> Split:
    """One holdout of the `occasions`. `auto` scores on the future wherever there are times, at one cut for all users.

    At random, all occasions of a pair fall on one side, and stay there as the data grows.
    """
    splitter, every, reason = registry.create("splitter", split), ratings.occasions, ""
    timed = 0 if every.times is None else np.count_nonzero(~np.isnan(every.times))
    if splitter.name == "auto":
        is_ordered = 2 * timed > len(every.entries) and Period.of(every.times)
        splitter = registry.create("splitter", "time" if is_ordered else "random")
        reason = (
            f"The rows have times in {columns['time']!r}, so the latest are held out." if is_ordered else ""
        )
    cells, kinds = {}, {}
    if splitter.name == "time":
        if not timed:
            raise InputError(
                "A split by time needs a time column, but none could be read. Name it with --time-column; for dates "
                "such as 01/02/2024, also set --read dates=dmy or mdy."
            )
        splitter = replace(splitter, column=splitter.column or columns["time"])
    elif splitter.name != "random":
        cells[columns["user"]] = ratings.user_ids.gather(ratings.users[every.entries])
        cells[columns["item"]] = ratings.item_ids.gather(ratings.items[every.entries])
        kinds = dict.fromkeys(cells, "category")
    if timed:
        cells[columns["time"]], kinds[columns["time"]] = pl.Series(every.times, nan_to_null=True), "date"
    salt = mix(np.array([seed + 1], np.uint64))
    keys = (mix(pair_keys(ratings) ^ salt) >> np.uint64(32)).astype(np.uint32)[every.entries]
    rows = SplitInput(pl.DataFrame(cells), kinds, list(kinds), keys, every.values, seed=seed)
    made = make_split(splitter, rows, 0, share)
    return replace(made, folds=made.folds[-1:], reason=reason or made.reason)


def pair_keys(ratings: Ratings) -> np.ndarray:
    """A 64-bit hash of each entry's user and item."""
    users, items = hash_texts(ratings.user_ids), hash_texts(ratings.item_ids)
    return mix(users)[ratings.users] ^ items[ratings.items]
