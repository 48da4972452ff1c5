"""Numbers as people write them: 1,234.5 or 1.234,5, 12%, $5, (3), 14:30."""

import math
from collections import Counter
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from worthit.data.cells.text import as_text, by_distinct, converted_where, normalised, replaced

Decimal: TypeAlias = Literal["point", "comma"]

_CURRENCY = r"^(?:USD|EUR|GBP|CHF|R\$|US\$)|(?:USD|EUR|GBP|CHF|kr\.?|zł)$|\p{Sc}"
# 1,234 and 1.234 are the only forms whose value depends on the decimal mark.
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_CLOCK = r"^(\d{1,5}):([0-5]\d(?:\.\d+)?)(?::([0-5]\d(?:\.\d+)?))?$"
_WRITTEN_WITH = {
    "point": r"^[-+]?(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?$",
    "comma": r"^[-+]?(?:\d{1,3}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?$",
}


def as_numbers(series: pl.Series, decimal: Decimal | None = None, presumed: Decimal = "point") -> pl.Series:
    """Floats, with null for whatever is not a finite number.

    The decimal mark is the one given, else the one that the cells show, else the `presumed` one.
    """
    if series.dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return _finite(series if series.dtype in (pl.Float64, pl.Float32) else series.cast(pl.Float64))
    text = series if series.dtype == pl.String else as_text(series)
    if (decimal or presumed) == "point":
        plain = _plain(text, "point")
        if (
            plain.null_count() == text.null_count()
            or not text.filter(plain.is_null()).str.contains(r"\d").any()
        ):
            return _finite(plain)
    mark = decimal or decimal_shown(text) or presumed
    plain = _plain(text, mark)
    if plain.null_count() > text.null_count():
        failed = (plain.is_null() & text.str.contains(r"\d")).arg_true()
        if failed.len():
            plain.scatter(failed, by_distinct(text.gather(failed), lambda cells: _parsed(cells, mark)))
    return _finite(plain)


def _plain(text: pl.Series, mark: Decimal) -> pl.Series:
    """The cells that have nothing but a sign, digits, this decimal mark and an exponent."""
    if mark == "point":
        return text.cast(pl.Float64, strict=False)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if "." not in text.str.join().item():
        return numbers
    return numbers.set(text.str.contains(".", literal=True).fill_null(False), None)


def decimal_votes(text: pl.Series) -> Counter[str]:
    """How many cells can be read with only the one decimal mark. None, if they are too few to tell."""
    cells = _bare(text.drop_nulls().gather_every(text.len() // 5000 + 1))
    marked = cells.filter(cells.str.contains(r"\d[.,]|[.,]\d"))
    doubtful = marked.str.contains(_AMBIGUOUS)
    sure = marked.filter(~doubtful)
    votes = Counter({mark: int(sure.str.contains(pattern).sum()) for mark, pattern in _WRITTEN_WITH.items()})
    # One slip of the keyboard must not turn a column of 1.234s into thousands.
    return votes if 20 * abs(votes["point"] - votes["comma"]) >= doubtful.sum() else Counter()


def decimal_shown(text: pl.Series) -> Decimal | None:
    """The decimal mark, if these cells leave no doubt about it."""
    votes = decimal_votes(text)
    return (
        None if votes["point"] == votes["comma"] else "point" if votes["point"] > votes["comma"] else "comma"
    )


def counts_minutes(text: pl.Series) -> bool:
    """Whether cells like 59:38 are minutes and seconds, as beside 1:00:45, and not hours and minutes."""
    parts = text.filter(text.str.contains(":", literal=True)).str.extract_groups(_CLOCK).struct.unnest()
    lead, long = parts["1"].cast(pl.Float64), parts["3"].is_not_null()
    short, hours = lead.filter(~long).drop_nulls().to_numpy(), lead.filter(long).to_numpy()
    if not short.size or not hours.size:
        return bool(short.size and 24 < short.max() < 60)
    return bool(hours.max() < np.median(short) and (short.max() > 23 or hours.max() <= 5))


def doubtful_numbers(text: pl.Series) -> pl.Series:
    """Which cells are like 1,234 or 1.234."""
    return _bare(text).str.contains(_AMBIGUOUS).fill_null(False)


def _bare(text: pl.Series) -> pl.Series:
    """Without currency, percent sign and the spaces between thousands; negatives with a leading minus."""

    def convert(cells: pl.Series) -> pl.Series:
        cells = normalised(cells).str.replace_all(rf"{_CURRENCY}|%$|\x00", "").str.strip_chars()
        cells = replaced(cells, r"[ '’_](\d{3})", "${1}")
        return replaced(
            cells, r"^(?:\(\s*(.*?)\s*\)|(.*\d)-|[−–]\s*(.*)|-\s+(.*))$", "-${1}${2}${3}${4}"
        ).str.strip_prefix("'")

    return converted_where(text, text.str.contains(r"[^-0-9.,]|-$"), convert)


def _parsed(text: pl.Series, mark: Decimal) -> pl.Series:
    bare, written = pl.col("bare"), pl.col("written")
    readings = {
        "point": bare.str.replace_all(",", "", literal=True),
        "comma": bare.str.replace_many([".", ","], ["", "."]),
    }
    number = pl.coalesce(
        pl.when(bare.str.contains(_WRITTEN_WITH[name])).then(readings[name])
        for name in sorted(readings, key=lambda name: name != mark)
    )
    # Moving the exponent gives exactly the float that 0.125 would have been read as.
    number = pl.when(written.str.contains(r"%\s*$")).then(number + "e-2").otherwise(number)
    clock = bare.str.extract_groups(_CLOCK).struct
    hours, minutes, seconds = (clock.field(group).cast(pl.Float64, strict=False) for group in "123")
    value = pl.coalesce(
        number.cast(pl.Float64, strict=False), hours + minutes / 60 + seconds.fill_null(0) / 3600
    )
    return pl.DataFrame({"bare": _bare(text), "written": text}).select(value).to_series()


def _finite(numbers: pl.Series) -> pl.Series:
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)
