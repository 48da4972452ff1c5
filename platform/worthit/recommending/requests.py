"""Reads what is asked of a model: pairs to rate, users to list for, and ratings to fold in."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from worthit.data import DataTable, listed
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.recommending.columns import NONE, Columns, by_name
from worthit.recommending.items import read_item_ids
from worthit.recommending.parts import ModelParts
from worthit.recommending.ratings import Ratings, as_ids, positions
from worthit.recommending.reading import open_ratings, read_columns
from worthit.recommending.values import as_ratings

# Not `rating`: a test file has that column, and folding it in would leak the answers.
RATED = "rated"


class Pairs(NamedTuple):
    """`own` are the ratings that came with them, to be folded in."""

    users: pl.Series
    items: pl.Series
    own: Ratings | None
    findings: list[Finding]


def read_pairs(model: ModelParts, data: Any, read: Any = None) -> Pairs:
    table, found = open_ratings(data, Columns(rating=NONE, time=NONE), read, model.columns)
    frame = _read(table, [found["user"], found["item"], *({RATED} & set(table.columns))])
    users, items, own = as_ids(frame[found["user"]]), as_ids(frame[found["item"]]), None
    if RATED in frame:
        given = pl.DataFrame({"user": users, "item": items, "rating": as_ratings(frame[RATED])}).drop_nulls()
        given = given.filter(positions(given["item"], model.catalogue.ids) >= 0)
        own = Ratings.of(*given) if given.height else None
    return Pairs(users, items, own, list(table.findings))


def read_users(model: ModelParts, table: DataTable) -> pl.Series:
    """From a table of one column."""
    if table.columns[0] != model.columns[0] and not by_name(table.columns, "user"):
        raise InputError(f"Top-N lists need a user column, but the only one is {listed(table.columns)}.")
    return table.read().to_series()


def fallback_findings(model: ModelParts, answers: pl.DataFrame, path: str) -> list[Finding]:
    if (answers["fallback"] == "new-user+new-item").sum() == answers.height:
        raise InputError(
            f"No user and no item in {path} is known to the model. Its first pair is {answers['user'][0]!r}, "
            f"{answers['item'][0]!r}, but the model's users are like {listed(model.trained.ids[:3])} and its items "
            f"like {listed(model.catalogue.ids[:3])}. Check the columns, and that leading zeros were kept."
        )
    kinds = answers["fallback"].drop_nulls().value_counts().sort("count", "fallback", descending=True)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.rows())
    marked = answers["fallback"].count()
    message = f"{marked:,} of {answers.height:,} predictions are fallbacks, and marked so: {counts}."
    return [Finding("fallbacks", message, evidence={"count": marked})] if marked else []


def allowed_items(model: ModelParts, exclude: Any, only: Any) -> np.ndarray | None:
    """A mask over the catalogue, from two lists or files of ids."""
    known = model.catalogue.ids
    if exclude is None and only is None:
        return None
    allowed = np.full(len(known), only is None)
    if only is not None:
        numbers = positions(ids := read_item_ids(only, known), known)
        if not (numbers >= 0).any():
            given = f"They are {listed(ids[:3])}" if len(ids) else "There are none"
            raise InputError(
                f"The model knows none of the items of --only. {given}, and its own are like {listed(known[:3])}."
            )
        allowed[numbers[numbers >= 0]] = True
    if exclude is not None:
        numbers = positions(read_item_ids(exclude, known), known)
        allowed[numbers[numbers >= 0]] = False
    return allowed


def histories(model: ModelParts, data: Any, read: Any) -> pl.DataFrame:
    """The user, item, standardised rating and activity of each entry whose item the model knows.

    `later` is the part of the activity that the model cannot have learned yet.
    """
    if not isinstance(data, Ratings):
        columns = Columns() if model.scale else Columns(rating=NONE)
        data = read_columns(*open_ratings(data, columns, read, model.columns)).ratings
    if model.scale and not data.rated:
        raise InputError("This model learned from ratings, so the items to fold in need a rating each.")
    is_known = positions(data.item_ids, model.catalogue.ids)[data.items] >= 0
    if not is_known.any():
        raise InputError(
            f"None of the items to fold in is known: they are {listed(data.item_ids)}, "
            f"but the model's are like {listed(model.catalogue.ids[:3])}."
        )
    values = model.scale.standardised(data.values) if model.scale else np.ones(len(data), np.float32)
    weights, every = model.weights, data.occasions
    activity = data.decayed_counts(weights.half_life, weights.now)
    is_later = np.zeros(len(every.entries)) if every.times is None else every.times > weights.now
    later = np.bincount(every.entries, is_later).astype(np.float32) * (weights.half_life < np.inf)
    return data.frame().select("user", "item", rating=values, activity=activity, later=later).filter(is_known)


def _read(table: DataTable, columns: list[str]) -> pl.DataFrame:
    frames = [rows.frame.select(list(dict.fromkeys(columns))) for rows in table.scan(every_row=True)]
    table.check_rows(sum(frame.height for frame in frames), table.notes)
    return pl.concat(frames, how="vertical_relaxed")
