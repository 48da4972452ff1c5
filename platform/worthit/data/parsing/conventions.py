"""Settles the cells that can be read two ways, 1,234 and 01/02/2024, or says which option would."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import polars as pl

from worthit.data.cells.numbers import Decimal, decimal_shown, decimal_votes, doubtful_numbers
from worthit.data.cells.text import as_text
from worthit.data.files.notes import shown
from worthit.data.files.sampling import Sample
from worthit.data.parsing.columns import Column
from worthit.data.parsing.dates import Order, doubtful_dates, order_shown, order_votes, start_with_years
from worthit.errors import InputError

Answer = TypeVar("Answer")

# So many cells show that new rows are spelled otherwise than training's. Fewer may be slips.
_ENOUGH_VOTES = 3
_DATE_DOUBT = "day first or month first", "dates=dmy or dates=mdy"
_NUMBER_DOUBT = "a fraction or thousands", "decimal=comma or decimal=point"


class Conventions:
    """An option comes first, then a column's own cells, then the other columns', then what training showed.

    For new rows, give the separator of the data that the columns were `trained_on`.
    """

    def __init__(self, sample: Sample, columns: Sequence[Column], trained_on: str | None = None) -> None:
        self._trained = trained_on is not None
        self._other_layout = sample.table.heading.separator not in ("", trained_on)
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

    def settle(self, column: Column, strict: bool = True) -> Column:
        """The column with this table's spelling. A doubt that remains is an error if `strict`."""
        if column not in self._cells:
            return column
        if column.kind == "date":
            return replace(column, dates=self._options.dates or self._order(column, strict))
        decimal = self._options.decimal or self._decimal(column, strict)
        return column if decimal == column.decimal else replace(column, decimal=decimal)

    def _order(self, column: Column, strict: bool) -> Order | None:
        cells = self._cells[column]
        if column not in self._unordered:
            # Looking for the table's order would be most of a single new row's time.
            return column.dates if self._trained and self._sample.whole else self._table_order or column.dates
        order, doubtful = order_shown(cells) or self._table_order, doubtful_dates(cells)
        if not doubtful.any():
            return order or column.dates
        order = order or self._search(column, order_shown) or column.dates
        votes = order_votes(cells)
        if (
            column.dates
            and order != column.dates
            and (doubtful := doubtful & cells.str.contains("[-/]")).any()
        ):
            return order if self._overrules(column, column.dates, order_votes, doubtful) else column.dates
        mixed = not column.dates and 20 * min(votes.values()) > votes.total()
        if strict and (not order or mixed):
            self._refuse(column, doubtful)
        return order

    def _decimal(self, column: Column, strict: bool) -> Decimal:
        if not self._comma_likely and not self._has_commas(column):
            return "point"
        cells, as_trained = self._cells[column], self._trained and not self._other_layout
        mark = (
            decimal_shown(cells) or self._table_decimal or (None if as_trained else _thousands_shown(cells))
        )
        if mark and (not self._trained or mark == column.decimal):
            return mark
        doubtful = doubtful_numbers(cells)
        with_commas = doubtful & cells.str.contains(",", literal=True)
        if not mark and with_commas.any():
            mark = self._search(column, decimal_shown)
        if mark and self._trained and mark != column.decimal and doubtful.any():
            return (
                mark if self._overrules(column, column.decimal, decimal_votes, doubtful) else column.decimal
            )
        if (
            not mark
            and self._trained
            and not (self._other_layout and self._sample.table.heading.separator == ";")
        ):
            return column.decimal
        if not mark and self._comma_likely and strict:
            self._refuse(column, with_commas)
        return mark or column.decimal

    def _overrules(
        self, column: Column, trained: str, votes_of: Callable[[pl.Series], Counter[str]], doubtful: pl.Series
    ) -> bool:
        """Whether new rows are spelled otherwise as a whole. A stray row must not change another's answer."""
        if votes_of(self._cells[column])[trained]:
            return False
        votes = sum(
            votes_of(cells).total() for each, cells in self._cells.items() if each.kind == column.kind
        )
        if votes < _ENOUGH_VOTES and not self._other_layout:
            self._refuse(column, doubtful)
        return True

    def _search(self, column: Column, shown_by: Callable[[pl.Series], Answer | None]) -> Answer | None:
        """The sample has left a doubt, which the rest of the table may not."""
        for rows in self._sample.table.scan():
            if answer := shown_by(as_text(rows.frame.get_column(column.name))):
                return answer
        return None

    def _has_commas(self, column: Column) -> bool:
        cells = self._cells[column]
        return column.name not in self._sample.floats and cells.str.contains(r",|\.\d{3}\.").any()

    @cached_property
    def _unordered(self) -> dict[Column, pl.Series]:
        """The dates whose day and month may come in either order."""
        dates = {column: cells for column, cells in self._cells.items() if column.kind == "date"}
        return {column: cells for column, cells in dates.items() if not start_with_years(cells)}

    @cached_property
    def _table_order(self) -> Order | None:
        orders = set(map(order_shown, self._unordered.values())) - {None}
        return orders.pop() if len(orders) == 1 else None

    @cached_property
    def _table_decimal(self) -> Decimal | None:
        numbers = [cells for column, cells in self._cells.items() if column.kind == "number"][:100]
        marks = Counter(mark for cells in numbers if (mark := decimal_shown(cells)))
        return marks.most_common(1)[0][0] if marks else None

    def _refuse(self, column: Column, doubtful: pl.Series) -> None:
        if doubtful.any():
            readings, settings = _DATE_DOUBT if column.kind == "date" else _NUMBER_DOUBT
            row = doubtful.arg_true()[0]
            raise InputError(
                f"{shown(self._cells[column][row])} in column {column.name!r} at {self._sample.place(row)} could be "
                f"{readings}, and the rest of the data does not settle which. Set --read {settings}."
            )


def _thousands_shown(cells: pl.Series) -> Decimal | None:
    """880 beside 1.106, with never a 1.1 or 0.106, shows that the mark parts thousands."""
    doubtful = cells.filter(doubtful_numbers(cells))
    small = cells.str.contains(r"^-?\d{2,3}$").sum()
    if doubtful.len() < 3 or small < max(2, doubtful.len() / 100):
        return None
    return "point" if doubtful.str.contains(",", literal=True).any() else "comma"
