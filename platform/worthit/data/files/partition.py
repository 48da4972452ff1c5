"""A partition of a table, which any process can read for itself, and the rows that come of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from worthit.data.files.contracts import Block, Pieces, Wanted
from worthit.data.files.frames import plain
from worthit.data.files.limits import MAX_CELL_BYTES, past_limit
from worthit.data.files.notes import Note, shown
from worthit.data.files.subtotals import subtotals
from worthit.data.files.textfile import TextFile
from worthit.data.files.trimming import footer, is_total_label, repeated_headers

EVERYTHING = Wanted()


@dataclass(frozen=True)
class PartitionRows:
    """A block under the table's column names, with what was left out of it."""

    block: Block
    # Such as "line {} of a.csv".
    place_format: tuple[str, str]
    notes: tuple[Note, ...] = ()
    # Whether the table has other files, which may spell numbers and dates another way.
    one_of_many: bool = False
    # Each column as it was last parsed, and its odd rows: a small table is looked at more than once.
    parsed: dict[object, tuple[pl.Series, pl.Series]] = field(default_factory=dict, init=False, compare=False)

    @property
    def frame(self) -> pl.DataFrame:
        return self.block.frame

    @cached_property
    def floats(self) -> dict[str, pl.Series]:
        """The columns of text that have nothing but plain numbers, as floats."""
        texts = (cells for cells in self.frame if isinstance(cells.dtype, pl.String))
        likely = (cells for cells in texts if cells.len() < 1000 or _floats(cells.head(100)) is not None)
        return {cells.name: floats for cells in likely if (floats := _floats(cells)) is not None}

    def place(self, row: int) -> str:
        return self.place_of_line(self.block.lines[row])

    def place_of_line(self, line: int) -> str:
        return f"{self.place_format[0]} {line}{self.place_format[1]}"


@dataclass(frozen=True)
class TableFile:
    """One file of a table. `names` gives the file's own name for each column of the table that it has."""

    contents: Pieces
    path: Path | None
    columns: tuple[str, ...]
    names: Mapping[str, str]
    constants: Mapping[str, str | None] = field(default_factory=dict)
    drop_footer: bool = False
    one_of_many: bool = False
    # The file's status before it was opened.
    status: os.stat_result | None = None


@dataclass(frozen=True)
class Partition:
    """Rows that any process can read for itself. With `every_row`, totals and empty records are rows too."""

    part: TableFile
    index: int
    start: int
    stop: int
    every_row: bool = False

    @property
    def size(self) -> int:
        return self.stop - self.start

    def cut(self, rows: int) -> list["Partition"]:
        """The same rows in partitions of at most this many, if the format can read less than a partition."""
        if not self.part.contents.columnar:
            return [self]
        edges = np.linspace(self.start, self.stop, -(-self.size // rows) + 1).astype(int).tolist()
        return [replace(self, start=start, stop=stop) for start, stop in pairwise(edges)]

    def read(self, wanted: Wanted = EVERYTHING) -> PartitionRows:
        part = self.part
        columns, numbers, categories = (
            tuple(part.names[name] for name in names if name in part.names)
            for names in (wanted.columns or part.columns, wanted.numbers, wanted.categories)
        )
        own = Wanted(slice(self.start, self.stop), columns or None, numbers, categories)
        block = part.contents.read(self.index, own)
        unit = "line" if isinstance(part.contents, TextFile) else "row"
        place = (unit, f" of {part.path.name}" if part.path else "")
        rows = PartitionRows(
            replace(block, frame=plain(block.frame, categories)), place, one_of_many=part.one_of_many
        )
        _check_cell_lengths(rows)
        if part.path and not part.contents.columnar:
            rows = self._trimmed(rows)
        return self._named(rows, wanted.columns or part.columns)

    def _trimmed(self, rows: PartitionRows) -> PartitionRows:
        block, count = rows.block, len(self.part.contents.sizes)
        masks = {"repeated-header": repeated_headers(block)}
        if self.part.drop_footer:
            totals = np.zeros(block.frame.height, bool) if self.every_row else subtotals(block.frame)
            if self.index == count - 1:
                totals |= footer(block, totals, whole=count == 1, notes_only=self.every_row)
            masks["footer-rows"] = totals
        unwanted = np.logical_or.reduce(list(masks.values()))
        if self.part.drop_footer and self.index == count - 1 and not self.every_row:
            masks["total-kept"] = is_total_label(block.frame) & ~unwanted
        notes = []
        for code, mask in masks.items():
            if mask.any():
                first = int(mask.argmax())
                text = " ".join(str(cell) for cell in block.frame.row(first) if cell is not None)
                notes.append(Note(code, int(mask.sum()), rows.place(first), shown(text)))
        faults = {
            "malformed-rows": block.malformed,
            "short-rows": block.padded,
            "comment-lines": block.comments,
        }
        if unwanted.any():
            block = block.filter(~unwanted)
            faults["short-rows"] = block.padded
        for code, lines in faults.items():
            if lines:
                notes.append(Note(code, len(lines), rows.place_of_line(lines[0].line), lines[0].reason))
        if block.empty and self.every_row:
            numbers = np.concatenate([block.line_array(), block.empty])
            frame, order = pl.concat([block.frame, block.frame.clear(len(block.empty))]), numbers.argsort()
            block = replace(block, frame=frame[order], lines=numbers[order], empty=())
        elif block.empty:
            notes.append(Note("empty-rows", len(block.empty), rows.place_of_line(block.empty[0])))
        return replace(rows, block=block, notes=tuple(notes))

    def _named(self, rows: PartitionRows, columns: Sequence[str]) -> PartitionRows:
        frame, part, notes = rows.frame, self.part, list(rows.notes)
        if frame.columns == list(columns) == [part.names.get(name) for name in columns]:
            return rows
        present = frame.to_dict()
        chosen = {}
        for name in columns:
            series = present.get(part.names.get(name))  # type: ignore[arg-type]
            if series is None:
                series = pl.repeat(part.constants.get(name), frame.height, dtype=pl.String, eager=True)
                if name not in part.names and name not in part.constants and frame.height:
                    notes.append(Note("absent-column", frame.height, rows.place(0), column=name))
            chosen[name] = series
        for name in sorted(present.keys() - set(part.contents.heading.columns)):
            if filled := present[name].count():
                place = rows.place(present[name].is_not_null().arg_true()[0])
                notes.append(Note("late-column", filled, place, column=name))
        return replace(rows, block=replace(rows.block, frame=pl.DataFrame(chosen)), notes=tuple(notes))


def _floats(cells: pl.Series) -> pl.Series | None:
    floats = cells.cast(pl.Float64, strict=False)
    return floats if floats.null_count() == cells.null_count() else None


def _check_cell_lengths(rows: PartitionRows) -> None:
    for series in rows.frame:
        texts = dtype.categories if isinstance(dtype := series.dtype, pl.Enum) else series
        is_long = isinstance(dtype, pl.String | pl.Enum) and texts.estimated_size() > MAX_CELL_BYTES
        if is_long and (texts.str.len_bytes() > MAX_CELL_BYTES).any():
            lengths = series.cast(pl.String).str.len_bytes().fill_null(0).to_numpy()
            if lengths.max(initial=0) > MAX_CELL_BYTES:
                subject = f"Column {shown(series.name)} at {rows.place(int(lengths.argmax()))}"
                raise past_limit(
                    subject, int(lengths.max()), MAX_CELL_BYTES, "bytes in one cell", "Shorten it."
                )
