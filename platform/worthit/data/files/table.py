"""One table, whatever it is stored as: a file, many files, or a data frame."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from worthit.arguments import one_or_many
from worthit.data.files.contracts import Block, Loaded, Pieces, Wanted
from worthit.data.files.fingerprints import file_digest, frame_digest
from worthit.data.files.frames import load_frame
from worthit.data.files.locating import find_files, open_file, partition_values
from worthit.data.files.names import find_column, match_columns
from worthit.data.files.notes import Notes, listed, shown
from worthit.data.files.options import Read, ReadOptions
from worthit.data.files.partition import EVERYTHING, Partition, PartitionRows, TableFile
from worthit.data.files.textfile import TextFile
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training import in_threads


class DataTable:
    """Rows under named columns. Cells of text formats come as stripped strings, and empty ones as null."""

    def __init__(
        self, name: str, parts: Sequence[TableFile], options: ReadOptions, every_row: bool = False
    ) -> None:
        self.name, self.parts, self.options, self.every_row = name, parts, options, every_row
        self.heading = parts[0].contents.heading
        self.columns = parts[0].columns
        self.has_header = self.heading.has_header
        self.partitions = [
            Partition(part, index, 0, size, every_row)
            for part in parts
            for index, size in enumerate(part.contents.sizes)
            if size
        ]
        # Blank and malformed lines count too: it is exact only for a clean file.
        self.rows = sum(partition.size for partition in self.partitions)
        self.notes = Notes()
        # Whether it is small enough to be parsed only once.
        self.keeps_rows = len(self.partitions) == 1
        self._kept: dict[tuple[Any, ...], PartitionRows] = {}

    @classmethod
    def of(cls, name: str, loaded: Loaded, options: ReadOptions) -> "DataTable":
        columns = loaded.heading.columns
        return cls(name, [TableFile(loaded, None, columns, {each: each for each in columns})], options)

    @property
    def heading_findings(self) -> list[Finding]:
        return list(
            {f.code: f for part in reversed(self.parts) for f in part.contents.heading.findings}.values()
        )

    @property
    def findings(self) -> list[Finding]:
        """What was skipped at the top, and what the latest pass over the rows left out."""
        return [*self.heading_findings, *self.notes.findings()]

    def column(self, reference: str | int, what: str = "column") -> str:
        """The column that a user means, by name in any letter case or by number from 1."""
        return find_column(self.columns, reference, what)

    def select(self, names: Mapping[str, str], every_row: bool = False) -> "DataTable":
        """A table of some of the columns: each key is the new name of the column that is its value."""
        parts = [
            replace(
                part,
                columns=tuple(names),
                names={new: part.names[old] for new, old in names.items() if old in part.names},
                constants={new: part.constants[old] for new, old in names.items() if old in part.constants},
            )
            for part in self.parts
        ]
        return DataTable(self.name, parts, self.options, every_row)

    def read_partition(self, partition: Partition, wanted: Wanted = EVERYTHING) -> PartitionRows:
        """As `partition.read`, but from memory if the table `keeps_rows`."""
        if not self.keeps_rows:
            return partition.read(wanted)
        if (key := (partition.part.path, partition.index, partition.every_row)) not in self._kept:
            self._kept[key] = partition.read()
        return self._kept[key]

    def scan(self, every_row: bool = False, wanted: Wanted = EVERYTHING) -> Iterator[PartitionRows]:
        """Every partition in order. With `every_row`, each record gives a row, and a malformed one is an error."""
        self.notes = Notes()
        partitions = [replace(each, every_row=self.every_row or every_row) for each in self.partitions]
        # A partition of text is small enough for a few to be read ahead.
        threads = (
            2 if partitions[1:] and all(isinstance(part.contents, TextFile) for part in self.parts) else 1
        )
        for rows in in_threads(partial(self.read_partition, wanted=wanted), partitions, threads):
            self.notes.add(rows.notes)
            if every_row and rows.block.malformed:
                line, reason, text = rows.block.malformed[0]
                raise InputError(
                    f"Cannot read {rows.place_of_line(line)}: {reason}. It starts {shown(text)}."
                )
            yield rows

    def blocks(self, every_row: bool = False) -> Iterator[Block]:
        return (rows.block for rows in self.scan(every_row))

    def read(self, every_row: bool = False) -> pl.DataFrame:
        """The whole table."""
        frames = [rows.frame for rows in self.scan(every_row)]
        self.check_rows(sum(frame.height for frame in frames), self.notes)
        return stacked(frames)

    def check_rows(self, good: int, notes: Notes) -> None:
        """Refuses a table without rows, or with so many malformed ones that it has been misread."""
        for note in notes.of("malformed-rows"):
            if note.count > max(2, good / 10) or not good:
                raise InputError(
                    f"{note.count:,} of the {note.count + good:,} rows of {self.name} do not fit the table; "
                    f"the first is {note.place}: {note.example}. Mend it, or set --read separator=CHARACTER."
                )
        if not good:
            raise InputError(f"{self.name} has no rows of data.")

    def draw(self, rows: int, seed: int, most_partitions: int) -> Iterator[PartitionRows]:
        """A sample, partition by partition. Of more partitions than the most, evenly spaced ones stand for the rest."""
        random = np.random.default_rng(seed)
        partitions = self.partitions
        sizes = np.array([partition.size for partition in partitions], np.int64)
        weights = sizes
        if len(partitions) > most_partitions:
            marks = (np.arange(most_partitions) + random.random()) * self.rows / most_partitions
            weights = np.bincount(np.searchsorted(sizes.cumsum(), marks, "right"), minlength=len(partitions))
        edges = (weights.cumsum() * min(rows, self.rows) + random.integers(weights.sum())) // weights.sum()
        for partition, share in zip(partitions, np.diff(edges, prepend=0), strict=True):
            if share:
                whole = self.read_partition(partition)
                keep = np.zeros(whole.frame.height, bool)
                keep[random.choice(keep.size, min(share, keep.size), replace=False)] = True
                yield replace(whole, block=whole.block.filter(keep))

    def fingerprint(self) -> str:
        """Of the content as it was when the table was opened."""
        digest = hashlib.sha256()
        for part in self.parts:
            digest.update(repr(dict(part.constants)).encode())
            if part.path:
                digest.update(file_digest(part.path, part.status, isinstance(part.contents, TextFile)))
            else:
                digest.update(frame_digest(part.contents.read(0, EVERYTHING).frame))
        return digest.hexdigest()[:32]


def open_table(data: Any, read: Read = None, expect: Sequence[str | int] = ()) -> DataTable:
    """Opens a file, glob, folder, list of those, or data frame. Names that you `expect` help to find the header."""
    if isinstance(data, DataTable):
        return data
    options = ReadOptions.parse(read)
    roots = one_or_many(data)
    if not roots or not all(isinstance(root, str | os.PathLike) for root in roots):
        return DataTable.of("The data", load_frame(data), options)
    files = {file: partition_values(file, root) for root in roots for file in find_files(root)}
    names = [str(name) for name in expect]
    statuses = {file: file.stat() for file in files}
    first, *rest = files
    opened = {first: open_file(first, options, names)}
    heading = opened[first].heading
    opened |= {
        file: open_file(file, options, heading.columns if heading.has_header else names) for file in rest
    }
    parts = [replace(part, status=statuses[path]) for path, part in _parts(opened, files, options).items()]
    return DataTable(", ".join(map(str, roots)), parts, options)


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end. A column that is text in one and numbers in another becomes text."""
    if len(frames) == 1:
        return frames[0]
    with contextlib.suppress(pl.exceptions.PolarsError):
        return reduce(pl.DataFrame.vstack, frames)
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"A column holds lists in some rows and single values in others: {error}") from error


def _parts(
    opened: Mapping[Path, Pieces], constants: Mapping[Path, Mapping[str, str | None]], options: ReadOptions
) -> dict[Path, TableFile]:
    first = next(iter(opened))
    columns = list(opened[first].heading.columns)
    names = {}
    for path, contents in opened.items():
        own = contents.heading.columns
        if contents.heading.has_header and opened[first].heading.has_header:
            names[path] = match_columns(own, columns)
            fits = 2 * len(names[path]) > min(len(own), len(columns))
            matched = set(names[path].values())
            added = [name for name in own if name not in matched]
            names[path] |= {name: name for name in added}
            columns += added
        else:
            names[path] = dict(zip(columns, own, strict=False))
            fits = len(own) == len(opened[first].heading.columns)
        if not fits:
            raise InputError(
                f"{path} and {first} are not parts of one table: the columns are {listed(own)} in one and "
                f"{listed(opened[first].heading.columns)} in the other. Choose the files with a glob."
            )
    every = tuple(dict.fromkeys([*columns, *(key for values in constants.values() for key in values)]))
    return {
        path: TableFile(
            contents, path, every, names[path], constants[path], options.footer == "drop", len(opened) > 1
        )
        for path, contents in opened.items()
    }
