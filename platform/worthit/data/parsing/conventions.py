"""Settles the cells that can be read two ways, 1,234 and 01/02/2024, or says which option would."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import polars as pl

from worthit.data.files.contracts import Wanted
from worthit.data.files.notes import shown
from worthit.data.files.sampling import Sample
from worthit.data.parsing.cells import as_text
from worthit.data.parsing.columns import Column
from worthit.data.parsing.dates import Order, doubtful_dates, order_shown
from worthit.data.parsing.numbers import Decimal, decimal_shown, doubtful_numbers
from worthit.errors import InputError

Answer = TypeVar("Answer")


class Conventions:
    """An option comes first, then a column's own cells, then the other columns', then what training showed."""

    def __init__(self, sample: Sample, columns: Sequence[Column]) -> None:
        self._sample = sample
        self._options = sample.table.options
        self._comma_likely = sample.table.heading.decimal_comma_likely
        written = sample.frame.to_dict()
        self._cells = {
            column: written[column.name].str.strip_suffix(column.unit)
            if column.unit
            else written[column.name]
            for column in columns
            if column.kind in ("number", "date") and written[column.name].dtype == pl.String
        }

    def settle(self, column: Column, trained: bool = False, strict: bool = True) -> Column:
        """The column with this table's spelling. A doubt that remains is an error if `strict`."""
        if column not in self._cells:
            return column
        cells = self._cells[column]
        if column.kind == "date":
            order = self._options.dates or order_shown(cells) or self._table_order
            if not order and doubtful_dates(cells).any():
                order = self._search(column, order_shown)
            order = order or column.dates
            if not order and strict:
                self._refuse(
                    column, doubtful_dates(cells), "day first or month first", "dates=dmy or dates=mdy"
                )
            return replace(column, dates=order)
        if self._options.decimal:
            return replace(column, decimal=self._options.decimal)
        if not self._comma_likely and column.name not in self._with_commas:
            return replace(column, decimal="point")
        mark = decimal_shown(cells) or self._table_decimal or _thousands_shown(cells)
        if not mark and cells.filter(doubtful_numbers(cells)).str.contains(",", literal=True).any():
            mark = self._search(column, decimal_shown)
        if not mark and self._comma_likely and trained:
            return column
        if not mark and self._comma_likely and strict:
            doubtful = doubtful_numbers(cells) & cells.str.contains(",", literal=True)
            self._refuse(column, doubtful, "a fraction or thousands", "decimal=comma or decimal=point")
        return replace(column, decimal=mark or "point")

    def _search(self, column: Column, shown_by: Callable[[pl.Series], Answer | None]) -> Answer | None:
        """The sample has left a doubt, which the rest of the table may not."""
        for rows in self._sample.every_partition(Wanted()):
            if answer := shown_by(as_text(rows.frame.get_column(column.name))):
                return answer
        return None

    @cached_property
    def _with_commas(self) -> set[str]:
        """In one query, since on a wide table each column's own would be most of the reading."""
        found = self._sample.frame.select(pl.col(pl.String).str.contains(",", literal=True).any())
        return {series.name for series in found if series.any()}

    @cached_property
    def _table_order(self) -> Order | None:
        orders = {order_shown(cells) for column, cells in self._cells.items() if column.kind == "date"} - {
            None
        }
        return orders.pop() if len(orders) == 1 else None

    @cached_property
    def _table_decimal(self) -> Decimal | None:
        numbers = [cells for column, cells in self._cells.items() if column.kind == "number"][:100]
        marks = Counter(mark for cells in numbers if (mark := decimal_shown(cells)))
        return marks.most_common(1)[0][0] if marks else None

    def _refuse(self, column: Column, doubtful: pl.Series, readings: str, settings: str) -> None:
        if doubtful.any():
            row = doubtful.arg_true()[0]
            raise InputError(
                f"{shown(self._cells[column][row])} in column {column.name!r} at {self._sample.place(row)} could be "
                f"{readings}, and nothing else in the file tells which. Set --read {settings}."
            )


def _thousands_shown(cells: pl.Series) -> Decimal | None:
    """880 beside 1.106, with never a 1.1 or 0.106, shows that the mark parts thousands."""
    doubtful = cells.filter(doubtful_numbers(cells))
    small = cells.str.contains(r"^-?\d{2,3}$").sum()
    if doubtful.len() < 3 or small < max(2, doubtful.len() / 100):
        return None
    return "point" if doubtful.str.contains(",", literal=True).any() else "comma"
