"""The rows from which a table's kinds of column are worked out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from worthit.data.files.frames import detached
from worthit.data.files.notes import Notes
from worthit.data.files.partition import PartitionRows
from worthit.data.files.table import DataTable, stacked
from worthit.training import in_threads

# What is judged on these first rows alone stays the same when rows are appended.
HEAD_ROWS = 200

_MOST_ROWS = 400_000
_MOST_CELLS = 4_500_000
_MOST_SLICES = 32
_MOST_PARSED_PARTITIONS = 16


class Sample:
    """The whole table if it is small; else its first rows, and runs of rows from all over it."""

    def __init__(self, table: DataTable, parts: Sequence[PartitionRows], whole: bool = False) -> None:
        notes = Notes()
        notes.add(note for part in parts for note in part.notes)
        table.check_rows(sum(part.frame.height for part in parts), notes)
        self.table, self.parts, self.whole = table, parts, whole
        self.frame = stacked([part.frame for part in parts])

    @classmethod
    def of(cls, table: DataTable) -> "Sample":
        cells = min(_MOST_CELLS, int(table.options.memory_mb * 2**20 / 48))
        rows = min(_MOST_ROWS, max(4 * HEAD_ROWS, cells // max(1, len(table.columns))))
        if table.rows <= (rows if len(table.partitions) == 1 else max(rows // 4, min(rows, 4 * HEAD_ROWS))):
            table.keeps_rows = True
            return cls(
                table,
                list(table.scan()),
                whole=True,
            )
        if not all(part.contents.columnar for part in table.parts):
            return cls(table, list(_starts_of_partitions(table, rows // 10)))
        # One run from each equal stretch of rows. The first starts the table, and is stable as the table grows.
        stretch = table.rows / _MOST_SLICES
        length = max(1, rows // _MOST_SLICES)
        offsets = (
            np.random.default_rng(0).random(_MOST_SLICES) * (stretch - length) * (np.arange(_MOST_SLICES) > 0)
        )
        ends = np.cumsum([partition.size for partition in table.partitions])

        def run_from(row: int) -> PartitionRows:
            index = int(np.searchsorted(ends, row, "right"))
            partition = table.partitions[index]
            start = row - int(ends[index]) + partition.size
            run = replace(partition, start=start, stop=min(partition.size, start + length)).read()
            return replace(run, block=replace(run.block, frame=detached(run.frame)))

        firsts = (np.arange(_MOST_SLICES) * stretch + offsets).astype(int).tolist()
        return cls(table, list(in_threads(run_from, firsts, threads=2)))

    @cached_property
    def floats(self) -> dict[str, pl.Series]:
        """The columns of text that have nothing but plain numbers, as floats."""
        each = [part.floats for part in self.parts]
        names = [name for name in each[0] if all(name in floats for floats in each)]
        return (
            each[0]
            if len(each) == 1
            else stacked([pl.DataFrame([one[name] for name in names]) for one in each]).to_dict()
        )

    @cached_property
    def row_bytes(self) -> float:
        """About what a row takes in memory, as written and as numbers."""
        return self.frame.estimated_size() / self.frame.height + 8 * self.frame.width

    @property
    def fits_in_memory(self) -> bool:
        table = self.table
        return table.parts[0].path is None or table.rows * self.row_bytes <= table.options.memory_mb * 2**20

    def place(self, row: int) -> str:
        for part in self.parts:
            if row < part.frame.height:
                break
            row -= part.frame.height
        return part.place(row)


def _starts_of_partitions(table: DataTable, rows: int) -> Iterable[PartitionRows]:
    count = min(len(table.partitions), _MOST_PARSED_PARTITIONS)
    share = max(HEAD_ROWS, rows // count)
    chosen = [
        table.partitions[index]
        for index in np.linspace(0, len(table.partitions) - 1, count).round().astype(int)
    ]
    # A reader is free to give the whole partition.
    return in_threads(
        lambda one: _spread(replace(one, stop=min(one.stop, share)).read(), share), chosen, threads=2
    )


def _spread(rows: PartitionRows, count: int) -> PartitionRows:
    """The first rows of a partition, and others from all over it."""
    keep = np.random.default_rng(0).random(rows.frame.height) * rows.frame.height < count
    keep[: min(HEAD_ROWS, count)] = True
    return replace(rows, block=rows.block.filter(keep), notes=() if keep.any() else rows.notes)
