"""A column's kind and spelling, which are learned once and then applied to any rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Literal, TypeAlias

import polars as pl

from worthit.data.cells.numbers import Decimal, as_numbers, decimal_shown
from worthit.data.cells.spellings import BOOLEANS, NO_NUMBER
from worthit.data.cells.text import as_keys, as_text, by_distinct
from worthit.data.files.frames import VECTOR
from worthit.data.files.notes import Note, shown
from worthit.data.files.options import ReadOptions
from worthit.data.files.partition import PartitionRows
from worthit.data.parsing.dates import LAST_YEAR, Order, as_times, order_shown
from worthit.errors import InputError

Kind: TypeAlias = Literal["number", "category", "text", "date", "vector"]

_NO_ROWS = pl.Series(dtype=pl.UInt32)
_LONGEST_REMEMBERED = 200


@dataclass(frozen=True)
class Column:
    """All that settles a cell which could be read two ways, so that its value depends on no other cell."""

    name: str
    kind: Kind
    decimal: Decimal = "point"
    dates: Order | None = None
    # The kg of "12 kg".
    unit: str = ""
    keep_case: bool = False
    # Whether 59:38 counts minutes, so that 1:00:45 is 60.75.
    minutes: bool = False
    last_year: int = LAST_YEAR
    # The keys of false and true, if those are all that the column holds. Any spelling of them then matches.
    booleans: tuple[str, ...] = ()
    # Such as "na", where that is North America.
    not_missing: tuple[str, ...] = ()
    # The type of its cells, where labels are to come back in another than their spelling suggests.
    written_as: Literal["", "boolean", "text"] = ""

    def __post_init__(self) -> None:
        # JSON gives lists.
        for name in ("booleans", "not_missing"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    def parse(self, series: pl.Series) -> pl.Series:
        """Numbers and dates as floats, categories and text as keys. Null is missing."""
        if series.len() == 1 and self.kind in ("category", "date"):
            cell, dtype = series.item(), series.dtype
            if dtype in (pl.String, pl.Int64, pl.Boolean) and len(str(cell)) <= _LONGEST_REMEMBERED:
                return _parsed_cell(self, cell, dtype).alias(series.name)
        return self._parsed(series)

    def _parsed(self, series: pl.Series) -> pl.Series:
        if self.kind == "number":
            return self._numbers(series)
        if self.kind == "date":
            return as_times(series, self.dates, last_year=self.last_year)
        if self.kind != "vector":
            return self._keys(series)
        if series.dtype != VECTOR and series.count():
            raise InputError(f"Column {self.name!r} must hold lists of numbers, as it did in training.")
        return series if series.dtype == VECTOR else pl.repeat(None, series.len(), dtype=VECTOR, eager=True)

    def _keys(self, series: pl.Series) -> pl.Series:
        if isinstance(series.dtype, pl.Enum):
            # The cells stay places in a dictionary, and only that is read.
            known = self._keys(series.dtype.categories).alias(series.name)
            return known.cast(pl.Enum(known.drop_nulls().unique())).gather(series.to_physical())
        keys = partial(as_keys, keep_case=self.keep_case, not_missing=self.not_missing)
        if not self.booleans:
            return keys(series)
        spelled = {word: key for pair in BOOLEANS for word, key in zip(pair, self.booleans, strict=True)}
        return by_distinct(
            series, lambda cells: pl.Series([spelled.get(key, key) for key in keys(cells)], dtype=pl.String)
        )

    def _numbers(self, series: pl.Series) -> pl.Series:
        if series.dtype != pl.String:
            return as_numbers(series, self.decimal)
        numbers = as_numbers(series.str.strip_suffix(self.unit) if self.unit else series, self.decimal)
        if self.minutes:
            numbers = (numbers * 60).zip_with(series.str.contains(":.*:").fill_null(False), numbers)
        if self.booleans and numbers.null_count() > series.null_count():
            numbers = numbers.fill_null(self._keys(series).cast(pl.Float64, strict=False))
        return numbers


@lru_cache(maxsize=2**12)
def _parsed_cell(column: Column, cell: Any, dtype: pl.DataType) -> pl.Series:
    """One cell takes as long to parse as a thousand, and a server is sent the same ones again and again."""
    return column._parsed(pl.Series([cell], dtype=dtype))


def odd_cells(written: pl.Series, parsed: pl.Series) -> pl.Series:
    """The rows whose cell says something, but not a number or date."""
    if parsed.null_count() == written.null_count():
        return _NO_ROWS
    failed = (parsed.is_null() & written.is_not_null()).arg_true()
    return failed.filter(
        ~as_text(written.gather(failed)).str.to_lowercase().is_in(list(NO_NUMBER)).fill_null(True)
    )


def parse_rows(
    rows: PartitionRows, columns: Iterable[Column], options: ReadOptions
) -> tuple[pl.DataFrame, list[Note]]:
    """These columns, parsed, and a note for each that has odd cells."""
    written = rows.frame.to_dict()
    parsed, notes = {}, []
    for column in _as_this_file_spells(list(columns), written, options) if rows.one_of_many else columns:
        series = written[column.name]
        floats = rows.floats.get(column.name) if is_plain_number(column) else None
        if floats is not None and math.isfinite(floats.sum()):
            parsed[column.name] = floats
            continue
        if (known := rows.parsed.get(column)) is None:
            cells = column.parse(series)
            odd = odd_cells(series, cells) if column.kind in ("number", "date") else _NO_ROWS
            known = rows.parsed[column] = cells, odd
        parsed[column.name], odd = known
        if len(odd):
            notes.append(Note("odd-cells", len(odd), rows.place(odd[0]), shown(series[odd[0]]), column.name))
    return pl.DataFrame(parsed), notes


def missing_target(rows: PartitionRows, parsed: pl.Series) -> Note:
    first = parsed.is_null().arg_true()[0]
    written = rows.frame.get_column(parsed.name)[first]
    example = "" if written is None else shown(written)
    return Note("missing-target", parsed.null_count(), rows.place(first), example, parsed.name)


def _as_this_file_spells(
    columns: list[Column], written: dict[str, pl.Series], options: ReadOptions
) -> Iterable[Column]:
    """The files of one folder may come from different countries."""
    texts = {column: written[column.name] for column in columns if written[column.name].dtype == pl.String}
    numbers = {column: cells for column, cells in texts.items() if column.kind == "number"}
    commas = (column.decimal == "comma" or cells.str.contains(",").any() for column, cells in numbers.items())
    in_doubt = not options.decimal and any(commas)
    marks = {column: decimal_shown(cells) for column, cells in numbers.items()} if in_doubt else {}
    shared = next(filter(None, marks.values()), None)
    for column in columns:
        if column in marks:
            yield replace(column, decimal=marks[column] or shared or column.decimal)
        elif column.kind == "date" and column.dates and column in texts and not options.dates:
            yield replace(column, dates=order_shown(texts[column]) or column.dates)
        else:
            yield column


def is_plain_number(column: Column) -> bool:
    """Whether a reader may parse its cells as floats by itself."""
    return column.kind == "number" and not column.unit and column.decimal == "point"


def plain_numbers(columns: Iterable[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns if is_plain_number(column))
