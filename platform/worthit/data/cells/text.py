"""Cells as text: opaque ids, the keys of categories and labels, and words."""

import re
from collections.abc import Callable, Collection
from typing import cast

import numpy as np
import polars as pl

from worthit.data.cells.spellings import MISSING

# Up to this many rows, a dict has found their values before Polars has planned its query.
FEW_ROWS = 200

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# Control characters, anything outside ASCII, + , and ., two spaces, and a number with leading zeros.
_NOT_PLAIN = re.compile(r"[^ -*/-~-]|  |^0[0-9]+$")
_TOKEN = rf"[{_UNSPACED}]|[\w&&[^{_UNSPACED}]]+|[\p{{Sc}}\p{{Emoji_Presentation}}!?%]"


def factorised(series: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Distinct values, in no order and perhaps some that no cell has, and each cell's place among them."""
    name, dtype = series.name, series.dtype
    if dtype == pl.String and series.len() <= FEW_ROWS:
        places: dict[str | None, int] = {}
        found = [places.setdefault(cell, len(places)) for cell in series.to_list()]
        return pl.Series(name, list(places), dtype), np.array(found, np.intp)
    if isinstance(dtype, pl.Enum):
        distinct, codes = dtype.categories, series.to_physical()
    elif dtype == pl.String:
        # The categories live only as long as the series that has them.
        coded = series.cast(pl.Categorical(own := pl.Categories.random()))
        distinct, codes = own.to_series(), coded.to_physical()
    elif dtype == pl.Int64 and series.count() and series.is_between(0, series.len() // 2).all():
        distinct, codes = pl.int_range(cast(int, series.max()) + 1, eager=True), series
    else:
        distinct = series.drop_nulls().unique()
        codes = series.replace_strict(
            distinct, np.arange(distinct.len()), default=None, return_dtype=pl.Int64
        )
    if codes.has_nulls():
        wide = codes if codes.dtype in (pl.UInt32, pl.Int64) else codes.cast(pl.UInt32)
        distinct, codes = distinct.clone().append(distinct.clear(1)), wide.fill_null(distinct.len())
    return distinct.alias(name), codes.to_numpy()


def as_ranks(series: pl.Series) -> np.ndarray:
    """Each cell's place in the order of the values, from 1. NaN is missing."""
    distinct, codes = factorised(series)
    return distinct.rank("dense").cast(pl.Float64).to_numpy().take(codes)


def by_distinct(series: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Converts each distinct value once, where that saves work."""
    # In a long column, even a few thousand different values come many times each.
    probe = series.head(min(max(2000, series.len() // 10), 20_000))
    if probe.len() <= FEW_ROWS or probe.dtype == pl.Object or 2 * probe.n_unique() > probe.len():
        return convert(series).alias(series.name)
    distinct, codes = factorised(series)
    return convert(distinct).gather(codes).alias(series.name)


def converted_where(
    series: pl.Series, which: pl.Series, convert: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """The cells, with a slow conversion applied to only those that need it."""
    if not which.any():
        return series
    rows = which.arg_true()
    return (
        convert(series)
        if rows.len() == series.count()
        else series.clone().scatter(rows, convert(series.gather(rows)))
    )


def replaced(text: pl.Series, pattern: str, groups: str, sign: str | None = None) -> pl.Series:
    """Replacing a pattern takes many times as long as finding that it is absent, or that a `sign` of it is."""
    which = text.str.contains(sign or pattern)
    return converted_where(text, which, lambda cells: cells.str.replace_all(pattern, groups))


def normalised(text: pl.Series) -> pl.Series:
    """In Unicode's form NFKC, which ASCII has already."""
    return converted_where(
        text, text.str.contains(r"[^\x00-\x7f]"), lambda cells: cells.str.normalize("NFKC")
    )


def as_text(series: pl.Series) -> pl.Series:
    """Cells as opaque text. The number 7, the number 7.0 and the text "7" agree; "007" stays as it is."""
    if series.dtype.is_integer():
        return series.cast(pl.String)
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    if series.dtype in (pl.Binary, pl.Object) or series.dtype.is_nested() or series.dtype == pl.Duration:
        return pl.Series(
            series.name, [None if cell is None else str(cell) for cell in series.to_list()], pl.String
        )
    text = series.cast(pl.String).str.strip_chars()
    return text.set((text == "").fill_null(False), None) if (text == "").any() else text


def as_keys(series: pl.Series, keep_case: bool = False, not_missing: Collection[str] = ()) -> pl.Series:
    """What a category or label is known by: `Yes`, ` yes` and `YES.` are one, as are 1, 01 and 1.0. Missing is null."""
    missing = MISSING.difference(not_missing)

    def convert(distinct: pl.Series) -> pl.Series:
        if distinct.dtype == pl.String and distinct.len() <= FEW_ROWS:
            few = [(cell or "").strip(" ") for cell in distinct.to_list()]
            if not any(map(_NOT_PLAIN.search, few)):
                few = few if keep_case else [cell.lower() for cell in few]
                known = [cell if cell and cell.lower() not in missing else None for cell in few]
                return pl.Series(known, dtype=pl.String)
        cells = as_text(distinct)
        plain = not cells.str.contains(_NOT_PLAIN.pattern).any()
        if not plain:
            cells = replaced(normalised(cells), r"[\s\x00]+", " ", r"[^ -~]|  ").str.strip_chars()
        lower = cells.str.to_lowercase()
        keys, is_missing = cells if keep_case else lower, lower.is_in(list(missing))
        if not plain:
            keys = replaced(keys, r"^(?:\+|0*)(-?[0-9]+)(?:[.,]0{1,2})?$", "${1}")
            keys = keys.str.strip_suffix(".").zip_with(keys.str.contains(r"[^.]\.$").fill_null(False), keys)
        return keys.set(is_missing.fill_null(False), None) if is_missing.any() else keys

    return by_distinct(series, convert)


def tokens(series: pl.Series) -> pl.Series:
    """Each cell's words in lower case, as a list. Scripts without spaces give one token a character."""
    return normalised(as_text(series)).str.to_lowercase().str.extract_all(_TOKEN)
