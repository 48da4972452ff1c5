"""Parsed cells as arrays, which are worked out once for all the subsets of a table's rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from worthit.data.cells.text import FEW_ROWS, factorised, tokens
from worthit.data.parsing.columns import Column
from worthit.training import column_threads, in_threads

_DAY = 86_400
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_WAVES = {"season": 365.2425 * _DAY, "time of day": _DAY, "half day": _DAY / 2}
DATE_PARTS = ("days", *_WEEKDAYS, *(f"{wave}, {side}" for wave in _WAVES for side in ("sin", "cos")))


class Terms(NamedTuple):
    """The categories, words or vector indices of each row in turn, as places among the distinct `keys`.

    Each row has `lengths` of them, or one. Some keys may be in no row, and a missing category is a null key.
    """

    keys: pl.Series
    codes: np.ndarray
    lengths: np.ndarray | None = None
    values: np.ndarray | None = None

    @classmethod
    def of(cls, kind: str, cells: "pl.Series | Terms") -> "Terms":
        if isinstance(cells, Terms):
            return cells
        return (
            cls(*factorised(cells)) if kind == "category" else (_words if kind == "text" else _pairs)(cells)
        )

    @property
    def height(self) -> int:
        return len(self.codes if self.lengths is None else self.lengths)

    def of_rows(self, by_row: np.ndarray) -> np.ndarray:
        """For each term, the value of its row."""
        return by_row if self.lengths is None else by_row.repeat(self.lengths)

    def take(self, rows: np.ndarray) -> "Terms":
        if self.lengths is None:
            return Terms(self.keys, self.codes.take(rows))
        kept = self.of_rows(np.bincount(rows, minlength=len(self.lengths)) > 0)
        values = None if self.values is None else self.values[kept]
        return Terms(self.keys, self.codes[kept], self.lengths[rows], values)


@dataclass(frozen=True, eq=False)
class Arrays:
    """These `rows` of a frame of parsed cells, in rising order; or all of them."""

    frame: pl.DataFrame
    rows: np.ndarray | None = None
    _known: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: "pl.DataFrame | Arrays") -> "Arrays":
        return cells if isinstance(cells, Arrays) else cls(cells)

    def __len__(self) -> int:
        return self.frame.height if self.rows is None else len(self.rows)

    @property
    def whole(self) -> "Arrays":
        return replace(self, rows=None)

    @property
    def row_numbers(self) -> np.ndarray:
        return np.arange(len(self)) if self.rows is None else self.rows

    def where(self, chosen: np.ndarray) -> "Arrays":
        """The rows of the frame that are marked."""
        return replace(self, rows=None if chosen.all() else np.flatnonzero(chosen))

    def share(self, index: int, count: int) -> "Arrays":
        """One of so many equal runs of its rows."""
        start, stop = len(self) * index // count, len(self) * (index + 1) // count
        return replace(self, rows=np.arange(start, stop) if self.rows is None else self.rows[start:stop])

    def cells(self, *names: str) -> pl.DataFrame:
        """Those of these columns that it has, or all."""
        if not names:
            return self.frame if self.rows is None else self.frame[self.rows]
        return pl.DataFrame([self._of_rows(self.columns[name]) for name in names if name in self.columns])

    def _of_rows(self, column: pl.Series) -> pl.Series:
        if self.rows is None:
            return column
        if column.dtype.is_float() and not column.has_nulls():
            # Three times as fast as Polars.
            return pl.Series(column.name, self.once(column.name, column.to_numpy).take(self.rows))
        return column.gather(self.rows)

    @property
    def columns(self) -> dict[str, pl.Series]:
        """Of the whole frame."""
        return self.once(None, self.frame.to_dict)

    def measures(self, columns: Sequence[Column]) -> list[np.ndarray]:
        """Of the whole frame: an array for each number column and each part of a date, with NaN for missing."""
        every, arrays = self.columns, []
        for column in columns:
            if column.kind == "number":
                arrays.append(self.once(column.name, every[column.name].to_numpy))
            elif column.kind == "date":
                arrays += self.once(column, _date_parts, every[column.name])
        return arrays

    def terms(self, name: str, kind: str) -> Terms:
        terms: Terms = self.once((name, kind), Terms.of, kind, self.columns[name])
        return terms if self.rows is None else terms.take(self.rows)

    def prepare(self, columns: Sequence[Column]) -> None:
        """Works out now what these columns will be asked for, on two threads if they are long."""

        def one(column: Column) -> object:
            is_measured = column.kind in ("number", "date")
            return self.measures([column]) if is_measured else self.terms(column.name, column.kind)

        if (threads := column_threads(len(self))) > 1 and self.columns:
            list(in_threads(one, columns, threads))

    def once(self, key: Any, compute: Callable[..., Any], *arguments: Any) -> Any:
        if key not in self._known:
            self._known[key] = compute(*arguments)
        return self._known[key]


def _date_parts(times: pl.Series) -> list[np.ndarray]:
    if 2 * times.head(20_000).n_unique() > min(times.len(), 20_000):
        return _parts_of(times.to_numpy())
    distinct, places = np.unique(times.to_numpy(), return_inverse=True)
    return [part.take(places) for part in _parts_of(distinct)]


def _parts_of(seconds: np.ndarray) -> list[np.ndarray]:
    def share_of(period: float) -> np.ndarray:
        # Several times as fast as `%`.
        return (seconds - np.floor(seconds / period) * period) / period

    weekday, gaps = np.floor(share_of(7 * _DAY) * 7 + 1e-12), 0 * seconds
    angles = [share_of(period) * (2 * np.pi) for period in _WAVES.values()]
    waves = [wave(angle).round(12) for angle in angles for wave in (np.sin, np.cos)]
    return [seconds / _DAY, *((weekday == day) + gaps for day in range(7)), *waves]


def _flat(lists: pl.Series) -> tuple[pl.Series, np.ndarray]:
    lengths = np.nan_to_num(lists.list.len().to_numpy()).astype(np.intp)
    return lists.explode(empty_as_null=False, keep_nulls=False), lengths


def _words(text: pl.Series) -> Terms:
    """A row's words once each, in alphabetical order. What stands between two spaces is searched only once."""
    rows, codes = np.arange(text.len()), np.arange(text.len())
    pieces = text
    if text.len() > FEW_ROWS:
        pieces, lengths = _flat(text.str.split(" "))
        rows, (pieces, codes) = rows.repeat(lengths), factorised(pieces)
    words, counts = _flat(tokens(pieces))
    keys, places = factorised(words)
    order, each = keys.arg_sort().to_numpy(), counts[codes]
    found = (counts.cumsum()[codes] - each.cumsum()).repeat(each) + np.arange(each.sum())
    pairs = np.sort(rows.repeat(each) << 32 | order.argsort()[places][found])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return Terms(keys.gather(order), pairs.astype(np.int32), np.bincount(pairs >> 32, minlength=text.len()))


def _pairs(vectors: pl.Series) -> Terms:
    """The values that are numbers other than zero."""
    pairs, lengths = _flat(vectors)
    index, values = pairs.struct["index"], pairs.struct["value"].to_numpy()
    if not (kept := np.isfinite(values) & (values != 0)).all():
        lengths = np.bincount(np.arange(len(lengths)).repeat(lengths)[kept], minlength=len(lengths))
        index, values = index.filter(kept), values[kept]
    return Terms(*factorised(index), lengths, values)
