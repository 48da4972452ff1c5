"""Features that are 1 where a category, or a word of free text, is present."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from worthit.data.cells.text import tokens
from worthit.data.parsing.columns import Column

MOST_VALUES = {"category": 20_000, "text": 50_000}
# Up to this many values, even one that was seen once gets a feature.
_FEW_VALUES = 50
# The rarest are forgotten past this many, so that counting takes bounded memory.
_MOST_COUNTED = 250_000
_MOST_COPIES = 10**6
_MISSING = ""
# Up to this many rows, a dict has found their values before Polars has planned its query.
_FEW_ROWS = 200


class Entries(NamedTuple):
    """The cells of a sparse matrix that are not zero."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray | float


def _present(kind: str, keys: pl.Series) -> pl.DataFrame:
    """One line for each row and each category or word that it has."""
    if kind == "category":
        return keys.fill_null(_MISSING).to_frame("value").with_row_index("row")
    return tokens(keys).list.unique().to_frame("value").with_row_index("row").explode("value").drop_nulls()


@dataclass(frozen=True)
class Counts:
    """In how many rows each category or word is, the commonest first, and how many rows there are.

    A row of weight 3 counts as three. One that weighs less than 1 has still been seen once.
    """

    frame: pl.DataFrame
    total: int

    @classmethod
    def of(cls, column: Column, keys: pl.Series, weights: np.ndarray | None = None) -> "Counts":
        present = _present(column.kind, keys)
        if weights is None:
            return cls._summed(present.select("value", count=pl.lit(1, pl.Int64)), keys.len())
        # Whole numbers add up exactly, in any order.
        copies = np.clip(weights, weights > 0, _MOST_COPIES).round().astype(np.int64)
        counts = present.select("value", count=copies[present["row"].to_numpy()])
        return cls._summed(counts.filter(pl.col("count") > 0), int(copies.sum()))

    def __add__(self, other: "Counts") -> "Counts":
        return self._summed(pl.concat([self.frame, other.frame]), self.total + other.total)

    @classmethod
    def _summed(cls, frame: pl.DataFrame, total: int) -> "Counts":
        totals = frame.group_by("value").agg(pl.col("count").sum())
        return cls(totals.sort("count", "value", descending=[True, False]).head(_MOST_COUNTED), total)


@dataclass(frozen=True)
class OneHot:
    """A category or word that was rare or absent in training has no feature, and so no effect."""

    column: str
    kind: str
    values: list[str]
    # How many of them a row has, on average.
    filled: float

    @classmethod
    def fit(cls, column: Column, counts: Counts) -> "OneHot":
        frame, rows = counts.frame, counts.total
        if frame.height > _FEW_VALUES:
            frame = frame.filter(pl.col("count") > 1)
        frame = frame.filter(pl.col("count") < rows).head(MOST_VALUES[column.kind])
        return cls(
            column.name, column.kind, frame["value"].sort().to_list(), int(frame["count"].sum()) / rows
        )

    @property
    def width(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        link = "=" if self.kind == "category" else " has "
        return [
            f"{self.column}{link}{value}" if value else f"{self.column} (missing)" for value in self.values
        ]

    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """What was subtracted from each feature, and what it was then divided by."""
        return np.zeros(self.width), np.ones(self.width)

    def codes(self, keys: pl.Series) -> np.ndarray:
        """The number of each row's category, or −1 if it has no feature."""
        if keys.len() <= _FEW_ROWS:
            return np.array([self._codes.get(key or _MISSING, -1) for key in keys.to_list()], np.int64)
        index = keys.fill_null(_MISSING).cast(self._enum, strict=False).to_physical()
        return index.cast(pl.Int64).fill_null(-1).to_numpy()

    def unseen(self, keys: pl.Series) -> np.ndarray:
        """The rows whose category is not missing, and has no feature."""
        rows = np.flatnonzero(self.codes(keys) < 0)
        return rows[keys.is_not_null().to_numpy()[rows]] if rows.size and keys.has_nulls() else rows

    def entries(self, keys: pl.Series) -> Entries:
        if self.kind == "category":
            codes = self.codes(keys)
            rows = np.flatnonzero(codes >= 0)
            return Entries(rows, codes[rows], 1.0)
        if keys.len() <= _FEW_ROWS:
            by_row = [self._codes.keys() & (words or ()) for words in tokens(keys).to_list()]
            columns = np.array([self._codes[word] for words in by_row for word in words], np.int64)
            return Entries(np.arange(len(by_row)).repeat([len(words) for words in by_row]), columns, 1.0)
        present = _present(self.kind, keys)
        index = present["value"].cast(self._enum, strict=False).to_physical()
        known = index.is_not_null()
        return Entries(
            present["row"].filter(known).to_numpy(), index.drop_nulls().cast(pl.Int64).to_numpy(), 1.0
        )

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values)}

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.values)
