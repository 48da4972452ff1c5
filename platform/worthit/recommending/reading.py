"""Ratings from a file or a data frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from worthit.data import DataTable, Wanted, as_numbers, as_text, as_times, counted, listed, open_table, shown
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.recommending.columns import USUAL_NAMES, Columns, by_name, described, find_columns, is_mostly
from worthit.recommending.orders import are_returns, has_long_tail, is_amount
from worthit.recommending.ratings import Ratings
from worthit.recommending.values import as_ratings

MOST_RATINGS = 2**31 - 1
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class RatingsFile:
    """The ratings, the column that each role was read from, and what was left out."""

    ratings: Ratings
    columns: dict[str, str]
    findings: list[Finding]
    table: DataTable


def read_ratings(data: Any, columns: Columns | None = None, read: Any = None) -> RatingsFile:
    """Reads a file, glob, folder or data frame. A rating column that never varies makes it a log."""
    table, found = open_ratings(data, columns or Columns(), read)
    file = read_columns(table, found)
    ratings, findings = file.ratings, file.findings
    if ratings.rated and is_amount(found["rating"]) and not by_name([found["rating"]], "rating"):
        findings.append(_amount_as_rating(found["rating"], ratings.values))
    if ratings.rated and ratings.values.min() == ratings.values.max():
        ratings = replace(ratings, values=np.ones(len(ratings), np.float32), rated=False)
        findings.append(_no_ratings(f"Every value of {found['rating']!r} is the same", ""))
    elif not ratings.rated and "rating" not in (columns or Columns()).given():
        unused = [name for name in table.columns if name not in found.values()]
        # Beside a quantity or a price, the other columns are those of an order.
        unused = [] if any(map(is_amount, table.columns)) else unused
        action = f"If one of {listed(unused)} holds ratings, name it with --rating-column." if unused else ""
        findings.append(_no_ratings("No column holds ratings", action))
    return replace(file, ratings=ratings)


def open_ratings(
    data: Any, columns: Columns, read: Any, usual: tuple[str, ...] = ()
) -> tuple[DataTable, dict[str, str]]:
    """The table and its columns by role. If it has the `usual` columns of an earlier file, they are user and item."""
    table = open_table(data, read, expect=[*columns.given().values(), *usual, *USUAL_NAMES])
    if table.rows > MOST_RATINGS:
        raise InputError(f"{table.name} has {table.rows:,} rows; the limit is {MOST_RATINGS:,} ratings.")
    if not table.partitions:
        raise InputError(f"{table.name} has no rows of data.")
    own = {name.casefold() for name in table.columns}
    if usual and own.issuperset(name.casefold() for name in usual):
        columns = replace(columns, user=usual[0], item=usual[1])
    return table, find_columns(table, table.read_partition(table.partitions[0]).frame.head(_SAMPLE), columns)


def read_columns(table: DataTable, found: dict[str, str]) -> RatingsFile:
    frames, unusable, returns, first = [], 0, 0, ""
    others = [] if "rating" in found else [name for name in table.columns if name not in found.values()]
    has_points = table.options.decimal != "comma" and not table.heading.decimal_comma_likely
    ids = {found.get("user"), found.get("item")}
    numbers = tuple(name for name in found.values() if has_points and name not in ids)
    for rows in table.scan(wanted=Wanted(numbers=numbers)):
        cells = {role: rows.frame[name] for role, name in found.items()}
        frame = pl.DataFrame({role: _converted(role, series, table) for role, series in cells.items()})
        is_bad = frame.select(pl.any_horizontal(pl.exclude("time").is_null())).to_series()
        if is_bad.any():
            row = is_bad.arg_true()[0]
            first = (
                first
                or f"{rows.place(row)}: {', '.join(shown(series[row] or '') for series in cells.values())}"
            )
            unusable += int(is_bad.sum())
        is_return = are_returns(rows.frame, others) & ~is_bad
        returns += int(is_return.sum())
        frames.append(frame.filter(~is_bad & ~is_return))
    whole = pl.concat(frames)
    del frames
    table.check_rows(whole.height + unusable + returns, table.notes)
    what = "a user, an item or a numeric rating" if "rating" in found else "a user or an item"
    if not whole.height and returns:
        raise InputError(f"Every line of {table.name} is a return, by its quantity, amount or status.")
    if not whole.height:
        raise InputError(
            f"Every row of {table.name} lacks {what}; see {first}. The columns are {described(found)}."
        )
    ratings = Ratings.of(
        *(whole.get_column(role, default=None) for role in ("user", "item", "rating", "time"))
    )
    findings = list(table.findings)
    if unusable:
        message = f"Left out {counted(unusable, 'row')} without {what}; the first is at {first}."
        findings.append(Finding("unusable-ratings", message, evidence={"count": unusable}))
    if returns:
        message = f"Left out {counted(returns, 'line')} that return or cancel something, since they are no purchases."
        findings.append(Finding("returns", message, evidence={"count": returns}))
    if "time" in found and (untimed := whole["time"].null_count()):
        message = f"{found['time']!r} gives no clear time for {counted(untimed, 'row')}, which count as the earliest."
        action = "If day and month could be swapped, set --read dates=dmy or mdy."
        findings.append(Finding("unreadable-times", message, action, {"count": untimed}))
    if repeats := whole.height - len(ratings):
        kept = (
            "each pair keeps its latest rating"
            if ratings.rated
            else "what a user has more often counts for more"
        )
        message = f"{counted(repeats, 'row')} repeated a user and item; {kept}."
        findings.append(Finding("repeated-pairs", message, evidence={"count": repeats}))
    return RatingsFile(ratings, found, findings, table)


def parse_ratings(user: str, texts: Sequence[str], rated: bool) -> Ratings:
    """One user's ratings from texts such as `50=4.5`. For a log, a text is an item alone."""
    if not rated:
        return Ratings.of([user] * len(texts), texts)
    items, _, written = zip(*(text.rpartition("=") for text in texts), strict=True)
    values = as_numbers(pl.Series(written))
    for text, item, value in zip(texts, items, values, strict=True):
        if not item or value is None:
            raise InputError(f"A rating is written ITEM=NUMBER, but got {text!r}.")
    return Ratings.of([user] * len(texts), items, values)


def _amount_as_rating(column: str, values: np.ndarray) -> Finding:
    cause = f"{column!r} is a quantity or a price, which does not say how much a user likes an item."
    action = "Leave --rating-column out, to read the file as a log of purchases."
    if values.min() < 0 or has_long_tail(pl.Series(values)):
        raise InputError(f"{cause} Its values run from {values.min():g} to {values.max():g}. {action}")
    return Finding("not-a-rating", cause, action)


def _no_ratings(cause: str, action: str) -> Finding:
    return Finding("no-ratings", f"{cause}, so this is read as a log, which gives top-N lists only.", action)


def _converted(role: str, cells: pl.Series, table: DataTable) -> pl.Series:
    if role in ("user", "item"):
        # The cells of delimited text come stripped.
        return (cells if table.heading.separator and len(table.parts) == 1 else as_text(cells)).cast(
            pl.Categorical
        )
    if not cells.dtype.is_temporal():
        has_commas = cells.dtype == pl.String and cells.str.contains(",", literal=True).any()
        presumed: Any = "comma" if has_commas and table.heading.decimal_comma_likely else "point"
        if role == "rating":
            return as_ratings(cells, table.options.decimal, presumed)
        numbers = as_numbers(cells, table.options.decimal, presumed).cast(pl.Float64)
        if is_mostly(numbers, cells):
            return _as_dates(numbers) if numbers.is_between(1900_01_01, 2100_12_31).all() else numbers
    return as_times(cells, table.options.dates).cast(pl.Float64)


def _as_dates(numbers: pl.Series) -> pl.Series:
    """In seconds, if they all are dates such as 20240131."""
    days = numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    return as_times(days) if days.count() == numbers.count() else numbers
