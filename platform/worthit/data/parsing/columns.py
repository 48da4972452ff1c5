"""A column's kind and spelling, which are learned once and then applied to any rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from worthit.data.files.frames import VECTOR
from worthit.data.files.notes import Note, shown
from worthit.data.files.options import ReadOptions
from worthit.data.files.partition import Rows
from worthit.data.parsing.cells import as_keys, as_text
from worthit.data.parsing.dates import Order, as_times
from worthit.data.parsing.numbers import Decimal, as_numbers
from worthit.data.parsing.spellings import NO_NUMBER
from worthit.errors import InputError

Kind: TypeAlias = Literal["number", "category", "text", "date", "vector"]

_NO_ROWS = pl.Series(dtype=pl.UInt32)


@dataclass(frozen=True)
class Column:
    """`decimal` and `dates` settle the cells that could be read two ways; `unit` is the kg of "12 kg"."""

    name: str
    kind: Kind
    decimal: Decimal = "point"
    dates: Order | None = None
    unit: str = ""
    keep_case: bool = False

    def parse(self, series: pl.Series, options: ReadOptions | None = None) -> pl.Series:
        """Numbers and dates as floats, categories and text as keys. Null is missing."""
        if self.kind == "number":
            series = series.str.strip_suffix(self.unit) if self.unit and series.dtype == pl.String else series
            return as_numbers(series, options.decimal if options else None, self.decimal)
        if self.kind == "date":
            return as_times(series, options.dates if options else None, self.dates)
        if self.kind != "vector":
            return as_keys(series, self.keep_case)
        if series.dtype != VECTOR and series.count():
            raise InputError(f"Column {self.name!r} must hold lists of numbers, as it did in training.")
        return series if series.dtype == VECTOR else pl.repeat(None, series.len(), dtype=VECTOR, eager=True)


def odd_cells(written: pl.Series, parsed: pl.Series) -> pl.Series:
    """The rows whose cell says something, but not a number or date."""
    if parsed.null_count() == written.null_count():
        return _NO_ROWS
    failed = (parsed.is_null() & written.is_not_null()).arg_true()
    return failed.filter(
        ~as_text(written.gather(failed)).str.to_lowercase().is_in(list(NO_NUMBER)).fill_null(True)
    )


def parse_rows(
    rows: Rows, columns: Iterable[Column], options: ReadOptions
) -> tuple[pl.DataFrame, list[Note]]:
    """These columns, parsed, and a note for each that has odd cells."""
    written = rows.frame.to_dict()
    parsed, notes = {}, []
    for column in columns:
        series = written[column.name]
        if (known := rows.parsed.get(column)) is None:
            cells = column.parse(series, options)
            odd = odd_cells(series, cells) if column.kind in ("number", "date") else _NO_ROWS
            known = rows.parsed[column] = cells, odd
        parsed[column.name], odd = known
        if len(odd):
            notes.append(Note("odd-cells", len(odd), rows.place(odd[0]), shown(series[odd[0]]), column.name))
    return pl.DataFrame(parsed), notes


def plain_numbers(columns: Iterable[Column], options: ReadOptions) -> tuple[str, ...]:
    """The columns that a reader may parse as floats by itself."""
    return tuple(
        column.name
        for column in columns
        if column.kind == "number" and not column.unit and (options.decimal or column.decimal) == "point"
    )
