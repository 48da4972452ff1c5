"""Ratings grouped by user or by item, and running a kernel over the groups on every core."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from worthit.compiling import kernel
from worthit.training import in_threads, usable_cores

# Below this many entries, waking a thread costs more than it saves.
_ENTRIES_PER_THREAD = 20_000


@dataclass(frozen=True)
class Rows:
    """A sparse matrix: row r has `values[starts[r]:starts[r + 1]]` in the `columns` at the same positions."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def group(cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, count: int) -> Self:
        """Groups entries into `count` rows, keeping their order within each."""
        starts = np.zeros(count + 1, np.int64)
        grouped = cls(starts, np.empty(len(rows), np.int32), np.empty(len(rows), np.float32))
        _group(
            np.require(rows, np.int32, ["C", "W"]),
            np.require(columns, np.int32, ["C", "W"]),
            np.require(values, np.float32, ["C", "W"]),
            *grouped.arrays,
        )
        return grouped

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.zeros(count + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.columns, self.values

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def row_of_entries(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.counts)

    def ones(self) -> Self:
        """The same entries, each with the value 1."""
        return type(self)(self.starts, self.columns, np.ones(len(self.columns), np.float32))

    def take(self, rows: np.ndarray) -> Self:
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(counts)])
        entries = np.repeat(self.starts[rows] - starts[:-1], counts)
        entries += np.arange(starts[-1])
        return type(self)(starts, self.columns[entries], self.values[entries])

    def find(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The entry at each row and column, or -1. Columns must be sorted within each row, and -1 finds nothing."""
        present = self.row_of_entries.astype(np.int64) << 32 | self.columns
        wanted = rows.astype(np.int64) << 32 | columns
        nearest = np.minimum(np.searchsorted(present, wanted), len(present) - 1)
        return np.where(present[nearest] == wanted, nearest, -1)

    def between(self, first: int, last: int) -> Self:
        """The columns from `first` up to `last`, numbered from 0."""
        kept = (first <= self.columns) & (self.columns < last)
        if first == 0 and kept.all():
            return self
        return self.group(self.row_of_entries[kept], self.columns[kept] - first, self.values[kept], len(self))

    def in_shares(self, work: Callable[[int, int], object], row_cost: int = 0) -> None:
        """Calls `work(first, last)` on ranges of rows of about equal cost: their entries, plus `row_cost` each."""
        cost = self.starts + row_cost * np.arange(len(self.starts))
        shares = int(np.clip(cost[-1] // _ENTRIES_PER_THREAD, 1, usable_cores()))
        inner = np.searchsorted(cost, cost[-1] * np.arange(1, shares) / shares).tolist()
        if shares == 1:
            work(0, len(self))
        else:
            list(in_threads(lambda share: work(*share), pairwise([0, *inner, len(self)]), usable_cores()))


@kernel
def _group(
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    grouped_columns: np.ndarray,
    grouped_values: np.ndarray,
) -> None:
    for entry in range(len(rows)):
        starts[rows[entry]] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    for entry in range(len(rows) - 1, -1, -1):
        place = starts[rows[entry]] - 1
        starts[rows[entry]] = place
        grouped_columns[place] = columns[entry]
        grouped_values[place] = values[entry]
