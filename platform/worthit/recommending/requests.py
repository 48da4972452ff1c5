"""Answers a data frame or file of users and items, for `worthit predict` and for serving."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from worthit.data import Table, listed, open_table
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.recommending.columns import NONE, Columns, by_name
from worthit.recommending.ratings import Ratings, as_ids, positions
from worthit.recommending.reading import open_ratings, read_columns
from worthit.recommending.values import as_ratings

if TYPE_CHECKING:
    from worthit.recommending.model import RecommenderModel

# Not `rating`: a test file has that column, and folding it in would leak the answers.
RATED = "rated"


def answer(model: "RecommenderModel", data: Any, top: int, by: str | None) -> pl.DataFrame:
    table = open_table(data)
    if top and len(table.columns) == 1:
        if table.columns[0] != model.columns[0] and not by_name(table.columns, "user"):
            raise InputError(f"Top-N lists need a user column, but the only one is {listed(table.columns)}.")
        return model.top(table.read().to_series(), top, by)
    model, users, items = _pairs(model, table, None, [])
    return model.top(users, top, by) if top else model.rate(users, items)


def answer_file(model: "RecommenderModel", path: str, read: Any, findings: list[Finding]) -> pl.DataFrame:
    model.require_scale()
    model, users, items = _pairs(model, path, read, findings)
    answers = model.rate(users, items)
    if (answers["fallback"] == "new-user+new-item").sum() == answers.height:
        raise InputError(
            f"No user and no item in {path} is known to the model. Its first pair is {users[0]!r}, {items[0]!r}, "
            f"but the model's users are like {listed(model.trained.ids[:3])} and its items like "
            f"{listed(model.catalogue.ids[:3])}. Check the columns, and that leading zeros were kept."
        )
    if marked := answers["fallback"].count():
        kinds = answers["fallback"].drop_nulls().value_counts().sort("count", "fallback", descending=True)
        counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.rows())
        message = f"{marked:,} of {answers.height:,} predictions are fallbacks, and marked so: {counts}."
        findings.append(Finding("fallbacks", message, evidence={"count": marked}))
    return answers


def histories(model: "RecommenderModel", data: Any, read: Any) -> pl.DataFrame:
    """The user, item and standardised rating of each entry whose item the model knows."""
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
    return data.frame().select("user", "item", rating=values).filter(is_known)


def _pairs(
    model: "RecommenderModel", data: Any, read: Any, findings: list[Finding]
) -> tuple["RecommenderModel", pl.Series, pl.Series]:
    table, found = open_ratings(data, Columns(rating=NONE, time=NONE), read, model.columns)
    frame = _read(table, [found["user"], found["item"], *({RATED} & set(table.columns))])
    findings += table.findings
    users, items = as_ids(frame[found["user"]]), as_ids(frame[found["item"]])
    if RATED in frame:
        own = pl.DataFrame({"user": users, "item": items, "rating": as_ratings(frame[RATED])}).drop_nulls()
        own = own.filter(positions(own["item"], model.catalogue.ids) >= 0)
        model = model.fold_in(Ratings.of(*own)) if own.height else model
    return model, users, items


def _read(table: Table, columns: list[str]) -> pl.DataFrame:
    frames = [rows.frame.select(list(dict.fromkeys(columns))) for rows in table.scan(every_row=True)]
    table.check_rows(sum(frame.height for frame in frames), table.notes)
    return pl.concat(frames, how="vertical_relaxed")
