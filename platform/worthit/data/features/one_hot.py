"""Features that are 1 where a category, or a word of free text, is present."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from worthit.data.features.arrays import Terms
from worthit.data.parsing.columns import Column

MOST_VALUES = {"category": 20_000, "text": 50_000}
# Up to this many values, even one that was seen once gets a feature.
_FEW_VALUES = 50
# The rarest are forgotten past this many, so that counting takes bounded memory.
_MOST_COUNTED = 250_000
_MOST_COPIES = 10**6
_MISSING = ""
# Up to this many keys, a dict is the quicker way to look them up.
_FEW_KEYS = 2000


class Entries(NamedTuple):
    """The cells of a sparse matrix that are not zero."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray | float


@dataclass(frozen=True)
class Counts:
    """In how many rows each category or word is, the commonest first, and how many rows there are.

    A row of weight 3 counts as three. One that weighs less than 1 has still been seen once.
    """

    frame: pl.DataFrame
    total: int

    @classmethod
    def of(cls, terms: Terms, weights: np.ndarray | None = None) -> "Counts":
        rows, copies = terms.height, None
        if weights is not None:
            # Whole numbers add up exactly, in any order.
            copies = np.clip(weights, weights > 0, _MOST_COPIES).round()
            rows, copies = int(copies.sum(dtype=np.float64)), terms.of_rows(copies)
        counts = np.bincount(terms.codes, copies, terms.keys.len()).astype(np.int64)
        frame = pl.DataFrame({"value": terms.keys.fill_null(_MISSING), "count": counts})
        return cls._ranked(frame[np.flatnonzero(counts)], rows)

    def __add__(self, other: "Counts") -> "Counts":
        totals = pl.concat([self.frame, other.frame]).group_by("value").agg(pl.col("count").sum())
        return self._ranked(totals, self.total + other.total)

    @classmethod
    def _ranked(cls, frame: pl.DataFrame, total: int) -> "Counts":
        return cls(frame.sort("count", "value", descending=[True, False]).head(_MOST_COUNTED), total)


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
        seen, rows = counts.frame["count"].to_numpy(), counts.total
        least = 2 if len(seen) > _FEW_VALUES else 1
        kept = np.flatnonzero((seen >= least) & (seen < rows))[: MOST_VALUES[column.kind]]
        values = counts.frame["value"].gather(kept).sort().to_list()
        return cls(column.name, column.kind, values, int(seen[kept].sum()) / rows)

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

    def places(self, terms: Terms) -> np.ndarray:
        """The number of each term's feature, or −1 if it has none."""
        return self.places_of_keys(terms.keys).take(terms.codes)

    def places_of_keys(self, keys: pl.Series) -> np.ndarray:
        if keys.len() <= _FEW_KEYS:
            return np.array([self._codes.get(key or _MISSING, -1) for key in keys.to_list()], np.int32)
        index = keys.fill_null(_MISSING).cast(self._enum, strict=False).to_physical()
        return index.cast(pl.Int32).fill_null(-1).to_numpy()

    def unseen(self, terms: Terms) -> np.ndarray:
        """The rows whose category is not missing, and has no feature."""
        rows = np.flatnonzero(self.places(terms) < 0)
        return rows[terms.keys.is_not_null().to_numpy()[terms.codes[rows]]] if rows.size else rows

    def entries(self, cells: pl.Series | Terms) -> Entries:
        terms = Terms.of(self.kind, cells)
        rows, places = terms.of_rows(np.arange(terms.height)), self.places(terms)
        known = places >= 0
        return Entries(rows, places, 1.0) if known.all() else Entries(rows[known], places[known], 1.0)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self.values)}

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.values)
