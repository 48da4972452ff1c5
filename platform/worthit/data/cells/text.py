"""Cells as text: opaque ids, the keys of categories and labels, and words."""

from collections.abc import Callable, Collection

import polars as pl

from worthit.data.cells.spellings import MISSING

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# Control characters, anything outside ASCII, + , and ., two spaces, and a number with leading zeros.
_NOT_PLAIN = r"[^ -*/-~-]|  |^0[0-9]+$"
_TOKEN = rf"[{_UNSPACED}]|[\w&&[^{_UNSPACED}]]+|[\p{{Sc}}\p{{Emoji_Presentation}}!?%]"


def by_distinct(series: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Converts each distinct value once, where that saves work."""
    # In a long column, even a few thousand different values come many times each.
    probe = min(max(2000, series.len() // 10), 20_000)
    if series.len() < probe or 2 * series.head(probe).n_unique() > probe:
        return convert(series).alias(series.name)
    distinct = series.drop_nulls().unique()
    converted = convert(distinct)
    return series.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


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
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if series.dtype in (pl.Binary, pl.Object) or series.dtype.is_nested() or series.dtype == pl.Duration:
        return pl.Series(
            series.name, [None if cell is None else str(cell) for cell in series.to_list()], pl.String
        )
    text = series.cast(pl.String).str.strip_chars()
    return text.set((text == "").fill_null(False), None) if (text == "").any() else text


def as_keys(series: pl.Series, keep_case: bool = False, not_missing: Collection[str] = ()) -> pl.Series:
    """What a category or label is known by: `Yes`, ` yes` and `YES.` are one, as are 1, 01 and 1.0. Missing is null."""
    missing = list(MISSING.difference(not_missing))

    def convert(distinct: pl.Series) -> pl.Series:
        cells = as_text(distinct)
        if not keep_case and not cells.str.contains(_NOT_PLAIN).any():
            lower = cells.str.to_lowercase()
            is_missing = lower.is_in(missing)
            return lower.set(is_missing.fill_null(False), None) if is_missing.any() else lower
        text = pl.first().str.normalize("NFKC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
        key = pl.first() if keep_case else pl.first().str.to_lowercase()
        key = key.str.replace(r"^(?:\+|0*)(-?[0-9]+)(?:[.,]0{1,2})?$", "${1}").str.replace(
            r"([^.])\.$", "${1}"
        )
        known = pl.when(~pl.first().str.to_lowercase().is_in(missing))
        return cells.to_frame("key").select(text).select(known.then(key)).to_series()

    return by_distinct(series, convert)


def tokens(series: pl.Series) -> pl.Series:
    """Each cell's words in lower case, as a list. Scripts without spaces give one token a character."""
    return normalised(as_text(series)).str.to_lowercase().str.extract_all(_TOKEN)
