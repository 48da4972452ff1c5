"""Columns that name a row and say nothing about it."""

import polars as pl

from worthit.data.files.names import name_key, name_words, numbered, word_set
from worthit.data.files.notes import listed
from worthit.data.parsing.columns import Column
from worthit.findings import Finding

_ID_WORDS = word_set("id uuid guid key index idx row rowid no nr num number serial unnamed")
# A column of 1, 2, 3... under such a name is a measurement.
_AXIS_WORDS = word_set("x t n time second minute hour day week month quarter year step period epoch age dose")
_INDEX_NAMES = word_set("index idx row level0")
_LEAST_ROWS = 20


def find_ids(columns: list[Column], cells: pl.DataFrame) -> list[str]:
    """Among these parsed columns, the ids."""
    parsed, names = cells.to_dict(), numbered(len(columns) + 1)
    # pandas and R write their index first, and give it no name.
    headed = any(column.name not in names for column in columns)
    unnamed, first = names[0] if headed else None, columns[0] if columns[1:] else None
    return [
        one.name for one in columns if _is_id(one, parsed[one.name], cells, one is first, one.name == unnamed)
    ]


def ids_finding(ids: list[str]) -> list[Finding]:
    message = f"Left out {listed(ids)}: {'ids only name' if ids[1:] else 'an id only names'} the rows."
    action = "To use one, set --read number=COLUMN or category=COLUMN."
    return [Finding("ids-left-out", message, action)] if ids else []


def _is_id(column: Column, values: pl.Series, cells: pl.DataFrame, leads: bool, unnamed: bool) -> bool:
    words = name_words(column.name) or ("row",)
    index = unnamed or words[0] == "unnamed" or name_key(column.name) in _INDEX_NAMES
    named = (
        index
        or words[-1] in _ID_WORDS
        or words[0] == "id"
        or words[-1][:-2] in ("user", "item", "customer", "passenger", "order")
    )
    if column.kind != "category" and not (column.kind == "number" and (named or leads)):
        return False
    values = values.drop_nulls()
    if column.kind == "category":
        enough = values.len() >= (3 if named else _LEAST_ROWS)
        return enough and values.n_unique() >= (0.9 if named else 0.95) * values.len()
    if (
        values.len() < 3
        or values[0] % 1
        or (not named and values[0] not in (0, 1))
        or not (values % 1 == 0).all()
    ):
        return False
    # Only a copy of a whole row may repeat an id.
    if values.n_unique() < values.len() and values.n_unique() < cells.drop_nulls(column.name).n_unique():
        return False
    rising = int((values.diff() >= 1).sum()) / (values.len() - 1)
    counts_rows = values[0] in (0, 1) and (values.diff() == 1).sum() >= 0.9 * (values.len() - 1)
    if not named:
        return counts_rows and values.len() >= _LEAST_ROWS and not _AXIS_WORDS.intersection(words)
    # "Serial number" rises or has a fixed length; "price index" and "number" as a count do neither.
    one_length = values.abs().log10().floor().n_unique() == 1 and abs(values[0]) >= 10_000
    return values.n_unique() >= 0.9 * values.len() and (
        index or words[-1].endswith("id") or words[0] == "id" or rising > 0.9 or one_length
    )
