"""An items file: titles, and a few dense features made of its flags, numbers, dates, genres and words."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from worthit.data import (
    DataTable,
    are_versions,
    as_numbers,
    as_text,
    as_times,
    counted,
    find_files,
    listed,
    name_words,
    open_table,
    tokens,
)
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.recommending.columns import USUAL_NAMES, by_name, is_mostly
from worthit.recommending.ratings import as_ids, positions

MOST_FEATURES = 31
_MOST_WORDS = 1000
_BLANK = b"\xef\xbb\xbf\xff\xfe \r\n"
_TITLE_WORDS = {"title", "name"}
# A title's words say far less of an item than its genres do.
_TITLE_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Items:
    """A row of centred features for each id."""

    ids: pl.Series
    titles: pl.Series | None
    features: np.ndarray
    findings: tuple[Finding, ...] = ()
    fingerprint: str = ""

    def features_of(self, ids: pl.Series) -> np.ndarray:
        """An item that is not listed gets the average item's."""
        return np.vstack([self.features, np.zeros_like(self.features[:1])])[positions(ids, self.ids)]

    def titles_of(self, ids: pl.Series) -> pl.Series | None:
        if self.titles is None:
            return None
        return self.titles.extend_constant(None, 1).gather(positions(ids, self.ids))


def read_items(data: Any, rated: pl.Series, read: Any = None) -> Items:
    """Reads a file or data frame whose id column is the one that holds the most of the `rated` ids."""
    table = open_table(data, read, expect=["id", "title", "name", "genres", *USUAL_NAMES])
    frame = table.read()
    key = _id_column(table, frame, rated)
    frame = frame.with_columns(as_text(frame[key])).drop_nulls(key).unique(key, keep="last").sort(key)
    title = _title_column(frame, key)
    findings = list(table.findings)
    if unlisted := int((positions(rated, frame[key]) < 0).sum()):
        message = (
            f"{table.name} lacks {counted(unlisted, 'rated item')}, which get no title and average features."
        )
        findings.append(Finding("unlisted-items", message, evidence={"count": unlisted}))
    titles = None if title is None else as_text(frame[title])
    features = _features(frame if title == key else frame.drop(key), title)
    return Items(frame[key], titles, features, tuple(findings), table.fingerprint())


def read_item_ids(data: Any, known: pl.Series) -> pl.Series:
    """The ids in a list, or in the likeliest column of a file or data frame, which needs no header and may be empty."""
    if isinstance(data, str | os.PathLike):
        files = find_files(data)
        if all(file.stat().st_size < 16 and not file.read_bytes().strip(_BLANK) for file in files):
            return known.clear()
    elif not hasattr(data, "columns"):
        return as_ids(data)
    table = open_table(data, expect=["id", *USUAL_NAMES])
    columns = _id_columns(table, known)
    if "space" in table.heading.separator:
        # The spaces may be those inside the ids of a bare list.
        columns += _id_columns(open_table(data, "separator=none"), known)
    return max(columns, key=lambda ids: _matches(ids, known))


def _id_columns(table: DataTable, known: pl.Series) -> list[pl.Series]:
    """Those that are named as items and hold some, or else all."""
    frame = table.read() if table.partitions else pl.DataFrame(schema=table.columns)
    columns = {name: as_text(frame[name]).drop_nulls() for name in table.columns}
    for name, ids in columns.items():
        # The first id of a bare list can pass for a header.
        if table.has_header and _matches(as_ids([name]), known):
            columns[name] = pl.concat([as_ids([name]), ids])
    named = [columns[name] for name in by_name(table.columns, "item")]
    return [ids for ids in named if _matches(ids, known)] or [*named, *columns.values()]


def _matches(ids: pl.Series, known: pl.Series) -> int:
    return int((positions(ids.unique(), known) >= 0).sum())


def _id_column(table: DataTable, frame: pl.DataFrame, rated: pl.Series) -> str:
    candidates = list(dict.fromkeys([*by_name(frame.columns, "item"), *frame.columns[:20]]))
    matches = [int((positions(rated, as_text(frame[name]).unique()) >= 0).sum()) for name in candidates]
    if not max(matches):
        raise InputError(
            f"No column of {table.name} holds the rated items' ids, which are like {listed(rated[:3])}. "
            f"Its first row is {listed(frame.row(0))}."
        )
    # A row number can match a few more ids than the real id column by chance.
    return next(name for name, count in zip(candidates, matches, strict=True) if 2 * count > max(matches))


def _title_column(frame: pl.DataFrame, key: str) -> str | None:
    named = [name for name in frame.columns if not _TITLE_WORDS.isdisjoint(name_words(name))]
    named.sort(key=lambda name: ("title" not in name.lower(), len(name_words(name))))
    distinct_texts = (
        cells.name
        for cells in frame.drop(key)
        if cells.dtype == pl.String and cells.n_unique() > 0.8 * len(cells) and _quantities(cells) is None
    )
    return named[0] if named else next(distinct_texts, None)


def _features(frame: pl.DataFrame, title: str | None) -> np.ndarray:
    from scipy import sparse

    blocks = [sparse.csr_array((frame.height, 1))]
    texts = []
    for cells in frame:
        if cells.name == title:
            year = as_text(cells).str.extract(r"\(((?:18|19|20)\d\d)\)").cast(pl.Float64)
            blocks.append(sparse.csr_array(_scaled(year)))
        if cells.name != title and (quantities := _quantities(cells)) is not None:
            blocks.append(sparse.csr_array(_scaled(quantities)))
        else:
            texts.append(cells)
    blocks += [
        _words(cells, max(_MOST_WORDS // len(texts), 20)) * (_TITLE_WEIGHT if cells.name == title else 1)
        for cells in texts
    ]
    matrix = sparse.hstack(blocks, format="csr")
    mean = matrix.mean(axis=0)
    variances, directions = np.linalg.eigh(
        (matrix.T @ matrix).toarray() / frame.height - np.outer(mean, mean)
    )
    kept = directions[:, variances > 1e-9][:, ::-1][:, :MOST_FEATURES]
    return (matrix @ kept - mean @ kept).astype(np.float32)


def _quantities(cells: pl.Series) -> pl.Series | None:
    if cells.dtype.is_nested():
        return None
    if not cells.dtype.is_temporal() and is_mostly(numbers := as_numbers(cells), cells):
        return numbers
    times = as_times(cells, presumed="dmy")
    return times if is_mostly(times, cells) and not are_versions(cells) else None


def _scaled(numbers: pl.Series) -> np.ndarray:
    """A flag as 0 or 1. Any other number is centred, and given a flag's largest spread; outliers are pulled in."""
    values = numbers.cast(pl.Float64).to_numpy()[:, None]
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return np.zeros_like(values)
    if numbers.drop_nulls().n_unique() == 2:
        return (values == known.max()).astype(float)
    low, high = np.quantile(known, [0.01, 0.99])
    clipped = np.clip(values, low, high) if low < high else values
    return np.nan_to_num(0.5 * (clipped - np.nanmean(clipped)) / np.nanstd(clipped))


def _words(cells: pl.Series, most: int) -> Any:
    """A column for each of the commonest words that tell items apart. A long text weighs as much as three tags."""
    from scipy import sparse

    words = tokens(cells).list.unique().to_frame("word").with_row_index("row").explode("word").drop_nulls()
    counts = words.group_by("word").len().filter(pl.col("len").is_between(2, 0.9 * len(cells)))
    vocabulary = counts.sort("len", "word", descending=True).head(most)["word"]
    columns = positions(words["word"], vocabulary)
    rows = words["row"].to_numpy()[columns >= 0]
    weights = np.minimum(1, np.sqrt(3 / np.bincount(rows)[rows])) if len(rows) else np.empty(0)
    return sparse.csr_array((weights, (rows, columns[columns >= 0])), shape=(len(cells), len(vocabulary)))
