"""Features that are 1 where a category, or a word of free text, is present."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from worthit.data.parsing.cells import tokens
from worthit.data.parsing.columns import Column

MOST_LEVELS = {"category": 20_000, "text": 50_000}
# Up to this many levels, even one that was seen once gets a feature.
_FEW_LEVELS = 50
# The rarest are forgotten past this many, so that counting takes bounded memory.
_MOST_COUNTED = 250_000
_MISSING = ""


class Entries(NamedTuple):
    """The cells of a sparse matrix that are not zero."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray | float


def _present(kind: str, keys: pl.Series) -> pl.DataFrame:
    """One line for each row and each level that it has."""
    if kind == "category":
        return keys.fill_null(_MISSING).to_frame("level").with_row_index("row")
    return tokens(keys).list.unique().to_frame("level").with_row_index("row").explode("level").drop_nulls()


@dataclass(frozen=True)
class Counts:
    """In how many rows each level is, the commonest first."""

    frame: pl.DataFrame

    @classmethod
    def of(cls, column: Column, keys: pl.Series) -> "Counts":
        return cls._summed(_present(column.kind, keys).select("level", count=pl.lit(1, pl.Int64)))

    def __add__(self, other: "Counts") -> "Counts":
        return self._summed(pl.concat([self.frame, other.frame]))

    @classmethod
    def _summed(cls, frame: pl.DataFrame) -> "Counts":
        totals = frame.group_by("level").agg(pl.col("count").sum())
        return cls(totals.sort("count", "level", descending=[True, False]).head(_MOST_COUNTED))


@dataclass(frozen=True)
class Levels:
    """A level that was rare or absent in training has no feature, and so no effect."""

    column: str
    kind: str
    levels: list[str]
    # How many of them a row has, on average.
    filled: float

    @classmethod
    def fit(cls, column: Column, counts: Counts, rows: int) -> "Levels":
        frame = counts.frame
        if frame.height > _FEW_LEVELS:
            frame = frame.filter(pl.col("count") > 1)
        frame = frame.filter(pl.col("count") < rows).head(MOST_LEVELS[column.kind])
        return cls(
            column.name, column.kind, frame["level"].sort().to_list(), int(frame["count"].sum()) / rows
        )

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def names(self) -> list[str]:
        link = "=" if self.kind == "category" else " has "
        return [
            f"{self.column}{link}{level}" if level else f"{self.column} (missing)" for level in self.levels
        ]

    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """What was subtracted from each feature, and what it was then divided by."""
        return np.zeros(self.width), np.ones(self.width)

    def entries(self, keys: pl.Series) -> Entries:
        present = _present(self.kind, keys)
        index = present["level"].cast(self._enum, strict=False).to_physical()
        known = index.is_not_null()
        return Entries(
            present["row"].filter(known).to_numpy(), index.drop_nulls().cast(pl.Int64).to_numpy(), 1.0
        )

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.levels)
