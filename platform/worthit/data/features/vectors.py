"""Features from a column of sparse vectors, as LIBSVM has: one for each index that training saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from worthit.data.features.one_hot import Entries
from worthit.data.parsing.columns import Column


def entries_of(vectors: pl.Series) -> pl.DataFrame:
    """Columns `row`, `index` and `value`, for each value that is a number other than zero."""
    entries = vectors.to_frame("entry").with_row_index("row").explode("entry").unnest("entry")
    return entries.filter(pl.col("value").is_finite() & (pl.col("value") != 0))


@dataclass(frozen=True)
class Sums:
    """For each index, the weighted count, sum and sum of squares of its values, and their largest size."""

    frame: pl.DataFrame
    total: float

    @classmethod
    def of(cls, column: Column, vectors: pl.Series, weights: np.ndarray | None = None) -> "Sums":
        entries, weights = entries_of(vectors), np.ones(vectors.len()) if weights is None else weights
        value, weight = pl.col("value"), pl.lit(weights[entries["row"].to_numpy()])
        sums = entries.select(
            "index", count=weight, total=weight * value, squares=weight * value**2, peak=value.abs()
        )
        return cls._merged(sums.filter(pl.col("count") > 0), float(weights.sum()))

    def __add__(self, other: "Sums") -> "Sums":
        return self._merged(pl.concat([self.frame, other.frame]), self.total + other.total)

    @classmethod
    def _merged(cls, frame: pl.DataFrame, total: float) -> "Sums":
        # numpy adds in a fixed order, which a parallel group-by would not.
        index, group = np.unique(frame["index"].to_numpy(), return_inverse=True)
        sums = {
            name: np.bincount(group, frame[name].to_numpy()).astype(float)
            for name in ("count", "total", "squares")
        }
        peak = np.zeros(index.size)
        np.maximum.at(peak, group, frame["peak"].to_numpy())
        return cls(pl.DataFrame({"index": index, **sums, "peak": peak}), total)


@dataclass(frozen=True)
class Vectors:
    """An index that most rows have is standardised. Any other is divided by its largest size, and stays sparse."""

    column: str
    indices: list[int]
    mean: list[float]
    scale: list[float]
    filled: float

    @classmethod
    def fit(cls, column: Column, sums: Sums) -> "Vectors":
        rows = sums.total
        index, count, total, squares, peak = (series.to_numpy() for series in sums.frame)
        mean = total / rows
        variance = squares / rows - mean**2
        is_flag = np.isclose(total, count * peak)
        centred = (2 * count > rows) & ~is_flag & (variance > 1e-12 * mean**2)
        scale = np.where(centred, np.sqrt(np.maximum(variance, 0)), peak)
        filled = float(np.where(centred, rows, count).sum() / rows)
        return cls(column.name, index.tolist(), np.where(centred, mean, 0).tolist(), scale.tolist(), filled)

    @property
    def width(self) -> int:
        return len(self.indices)

    @property
    def names(self) -> list[str]:
        return [f"{self.column}[{index}]" for index in self.indices]

    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """What was subtracted from each feature, and what it was then divided by."""
        return self._arrays[1:]

    def entries(self, vectors: pl.Series) -> Entries:
        """A cell may be listed twice; its values then add up."""
        indices, mean, scale = self._arrays
        placed = pl.col("index").replace_strict(indices, np.arange(self.width), default=None)
        known = entries_of(vectors).with_columns(placed).drop_nulls()
        rows, place, values = (series.to_numpy() for series in known)
        centred = np.flatnonzero(mean)
        return Entries(
            np.concatenate([rows, np.repeat(np.arange(vectors.len()), centred.size)]),
            np.concatenate([place, np.tile(centred, vectors.len())]),
            np.concatenate([values / scale[place], np.tile(-(mean / scale)[centred], vectors.len())]),
        )

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.array(self.indices, np.int64), np.array(self.mean), np.array(self.scale)
