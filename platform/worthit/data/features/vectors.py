"""Features from a column of sparse vectors, as LIBSVM has: one for each index that training saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from worthit.data.cells.text import factorised
from worthit.data.features.arrays import Terms
from worthit.data.features.one_hot import Entries
from worthit.data.parsing.columns import Column


@dataclass(frozen=True)
class Sums:
    """For each index, the weighted count, sum and sum of squares of its values, and their largest size."""

    frame: pl.DataFrame
    total: float

    @classmethod
    def of(cls, terms: Terms, weights: np.ndarray | None = None) -> "Sums":
        weights, values = np.ones(terms.height) if weights is None else weights, np.asarray(terms.values)
        each = terms.of_rows(weights)
        parts = each, each * values, each * values**2, abs(values) * (each > 0)
        return cls._merged(terms.keys, terms.codes, parts, float(weights.sum()))

    def __add__(self, other: "Sums") -> "Sums":
        index, *parts = pl.concat([self.frame, other.frame])
        return self._merged(*factorised(index), [part.to_numpy() for part in parts], self.total + other.total)

    @classmethod
    def _merged(cls, keys: pl.Series, codes: np.ndarray, parts: Sequence[np.ndarray], total: float) -> "Sums":
        # numpy adds in a fixed order, which a parallel group-by would not.
        sums, peak = [np.bincount(codes, part, keys.len()) for part in parts[:3]], np.zeros(keys.len())
        np.maximum.at(peak, codes, parts[3])
        types = {"index": pl.Int64} | dict.fromkeys(["count", "total", "squares", "peak"], pl.Float64)
        frame = pl.DataFrame([keys.to_numpy(), *sums, peak], types, orient="col")
        return cls(frame.filter(sums[0] > 0).sort("index"), total)


@dataclass(frozen=True)
class Vectors:
    """An index that most rows have is standardised. Any other is divided by its largest size, and stays sparse."""

    kind: ClassVar[str] = "vector"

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

    def entries(self, cells: pl.Series | Terms) -> Entries:
        """A cell may be listed twice; its values then add up."""
        indices, mean, scale = self._arrays
        terms = Terms.of(self.kind, cells)
        keys, count = terms.keys.to_numpy(), terms.height
        found = indices.searchsorted(keys).clip(max=self.width - 1)
        places = np.where(indices[found] == keys, found, -1).take(terms.codes)
        rows, values = terms.of_rows(np.arange(count)), terms.values / scale.take(places)
        if not (known := places >= 0).all():
            rows, places, values = rows[known], places[known], values[known]
        if not (centred := np.flatnonzero(mean)).size:
            return Entries(rows, places, values)
        return Entries(
            np.concatenate([rows, np.repeat(np.arange(count), centred.size)]),
            np.concatenate([places, np.tile(centred, count)]),
            np.concatenate([values, np.tile(-(mean / scale)[centred], count)]),
        )

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.array(self.indices, np.int64), np.array(self.mean), np.array(self.scale)
