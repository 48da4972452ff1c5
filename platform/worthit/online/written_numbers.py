"""Rewrites cells such as 1.234,5 or 12% as the plain decimals that the kernels read."""

import re
from functools import lru_cache
from typing import Any

import polars as pl

from worthit.data import Heading, as_numbers
from worthit.data.cells.numbers import Decimal, decimal_shown
from worthit.findings import Finding

_WRITTEN_NUMBER = r"^[-+−(]?\p{Sc}?\s?[.,]?\d[\d.,．，'’\s]*(?:[eE][-+]?\d+)?[%\p{Sc}]?\)?$"
_UNPLAIN = r"^[^a-zA-Z]*[,%'’\p{Sc}０-９]"
# Marks between thousands that may stand alone: a no-break space, or beside decimal commas a point.
_THOUSANDS = {"point": r"|\d[\u00a0\u202f]\d{3}", "comma": r"|\d[\u00a0\u202f.]\d{3}"}
_MARKS = (r"[,%'$[^[:ascii:]]]", r"[.,%'$[^[:ascii:]]]")
# A quick first look: digits and one of the marks, with no letter but an exponent's.
_MAY_BE_WRITTEN = re.compile(r"(?=[\W\deE]+$)(?=.*\d).*[,%'$\x80-\U0010ffff]").match


class DecimalMarks(dict[str, Decimal]):
    """A stream's decimal mark, by the separator of its files: a second program's exports may have their own."""

    def of(self, heading: Heading | None) -> Decimal | None:
        return self.get(heading.separator if heading else "") or next(iter(self.values()), None)

    def settle(self, frame: pl.DataFrame, heading: Heading, source: str) -> Finding | None:
        """Fixes the mark, if these rows have one."""
        texts = [series for series in frame if series.dtype == pl.String]
        cells = pl.concat([pl.Series(dtype=pl.String), *texts])
        cells = cells.filter(cells.str.contains(r"\d[.,]\d"))
        if (cells := cells.filter(cells.str.contains(_WRITTEN_NUMBER))).is_empty():
            return None
        known, commas = decimal_shown(cells) or self.of(heading), cells.filter(cells.str.contains(","))
        mark = self[heading.separator] = known or (presumed_mark(heading) if len(commas) else "point")
        if known or commas.is_empty():
            return None
        return Finding(
            "decimal-guessed",
            f"Nothing in {source} tells whether {commas[0]!r} is a fraction, so the stream keeps the decimal {mark}.",
            f"If that is wrong, start a new name with --read decimal={'point' if mark == 'comma' else 'comma'}.",
        )


def presumed_mark(heading: Heading) -> Decimal:
    return "comma" if heading.decimal_comma_likely else "point"


def with_plain_numbers(
    frame: pl.DataFrame, decimal: Decimal | None, presumed: Decimal = "point"
) -> pl.DataFrame:
    """With no `decimal` mark, each column shows its own."""
    rewritten = []
    pattern = _UNPLAIN + (_THOUSANDS[decimal] if decimal else "")
    texts = frame.select(pl.col(pl.String))
    # Searching a whole column at once is several times as fast as searching each cell.
    marked = texts.select(pl.all().str.join("").str.contains(_MARKS[decimal == "comma"]))
    for series in texts:
        if not (marked[series.name].item() and series.str.contains(pattern).any()):
            continue
        written = series.str.contains(_WRITTEN_NUMBER).arg_true()
        cells = series.gather(written)
        numbers = as_numbers(cells, decimal or decimal_shown(cells) or presumed).cast(pl.String)
        rewritten.append(series.clone().scatter(written, numbers.fill_null(cells)))
    return frame.with_columns(rewritten)


def as_table_row(event: Any, marks: DecimalMarks) -> Any:
    """The event with its cells read as those of the stream's tables are."""
    if not hasattr(event, "items"):
        return event
    plain = {
        name: _plain_cell(cell, marks.of(None))
        for name, cell in event.items()
        if isinstance(cell, str) and _MAY_BE_WRITTEN(cell)
    }
    return {**event, **plain} if plain else event


@lru_cache(maxsize=2**14)
def _plain_cell(cell: str, decimal: Decimal | None) -> str:
    text = cell.strip().encode(errors="replace").decode()
    return with_plain_numbers(pl.DataFrame({"cell": [text]}), decimal).item()
