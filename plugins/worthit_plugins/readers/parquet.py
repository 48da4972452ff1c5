"""A Parquet file as pieces, which follow its row groups."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO, ClassVar
from weakref import WeakKeyDictionary

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from worthit import InputError
from worthit.data import Block, Content, Heading, ReadOptions, Wanted, check_columns, plain, stacked

# Shares of the memory allowed. A row group is decoded from its start, so larger ones are regrouped in a copy.
_LARGEST_GROUP = 1 / 2
_SMALL_GROUP = 1 / 32
# Few enough to stay in the processor's cache, and in memory that the allocator uses again.
_BLOCK_CELLS = 1_400_000

# Each open file's metadata, and the row at which each of its groups starts.
_footers: "WeakKeyDictionary[Content, tuple[pq.FileMetaData, list[int]]]" = WeakKeyDictionary()


@dataclass(frozen=True)
class ParquetFile:
    """Piece i is `sizes[i]` rows from row `starts[i]`."""

    content: Content
    heading: Heading
    stored: tuple[str, ...]
    sizes: Sequence[int]
    starts: Sequence[int]
    version: tuple[int, int]
    columnar: ClassVar[bool] = True

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "ParquetFile":
        content, memory = Content(path), options.memory_mb * 2**20
        try:
            with content.open() as file:
                metadata = pq.read_metadata(file)
                file.seek(0)
                schema = pl.read_parquet_schema(file)
        except (pa.ArrowException, pl.exceptions.PolarsError) as error:
            raise InputError(f"It is not a whole Parquet file: {error}") from error
        check_columns(len(schema))
        # pandas stores an index that has no name as a column.
        stored = tuple(name for name in schema if not re.fullmatch(r"__index_level_\d+__", name))
        empty = plain(pl.DataFrame(schema={name: schema[name] for name in stored}))
        groups = [group for group in _groups(metadata) if group.num_rows]
        sizes = [group.num_rows for group in groups]
        least = sum(4 if dtype == pl.Float32 else 8 if dtype.is_numeric() else 24 for dtype in empty.dtypes)
        row_bytes = max(least, sum(group.total_byte_size for group in groups) / max(1, sum(sizes)), 1)
        few = max(1, int(memory * _SMALL_GROUP / row_bytes))
        if max(sizes, default=0) * row_bytes > memory * _LARGEST_GROUP:
            content = Content(path, partial(_regroup, few))
            sizes = [min(few, metadata.num_rows - start) for start in range(0, metadata.num_rows, few)]
        sizes = _merged(sizes, few)
        return cls(
            content, Heading(tuple(empty.columns)), stored, sizes, [0, *accumulate(sizes)], _version(path)
        )

    def read(self, piece: int, wanted: Wanted) -> Block:
        blocks = list(self.read_in_blocks(piece, wanted))
        return Block(
            stacked([block.frame for block in blocks]), range(blocks[0].lines[0], blocks[-1].lines[-1] + 1)
        )

    def read_in_blocks(self, piece: int, wanted: Wanted) -> Iterator[Block]:
        start, stop, _ = (wanted.rows or slice(None)).indices(self.sizes[piece])
        start, stop, path = self.starts[piece] + start, self.starts[piece] + stop, self.content.path
        columns = list(
            wanted.columns if wanted.columns and set(wanted.columns) <= set(self.stored) else self.stored
        )
        try:
            with self.content.open() as file:
                if _version(path) != self.version:
                    raise InputError(f"{path} changed while it was being read. Run the command again.")
                if self.content not in _footers:
                    metadata = pq.read_metadata(file)
                    _footers[self.content] = (
                        metadata,
                        [0, *accumulate(group.num_rows for group in _groups(metadata))],
                    )
                metadata, edges = _footers[self.content]
                groups = range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
                # By its path, the file is read without holding up Python's other threads.
                source = str(path) if getattr(file, "name", None) == str(path) else file
                buffer = max(2**14, min(2**20, 2**23 // len(columns)))
                reader = pq.ParquetFile(source, metadata=metadata, pre_buffer=False, buffer_size=buffer)
                at, size = edges[groups[0]], max(4096, _BLOCK_CELLS // len(columns))
                for batch in reader.iter_batches(size, groups, columns, use_threads=False):
                    first, at = max(at, start), at + batch.num_rows
                    if at > start:
                        part = batch.slice(first - at + batch.num_rows, min(at, stop) - first)
                        yield Block(pl.DataFrame(part), range(first + 1, min(at, stop) + 1))
                    if at >= stop:
                        return
        except (pa.ArrowException, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read {path} from row {start + 1:,}: {error}") from error


def _groups(metadata: pq.FileMetaData) -> list[pq.RowGroupMetaData]:
    return [metadata.row_group(index) for index in range(metadata.num_row_groups)]


def _merged(sizes: list[int], few: int) -> list[int]:
    """Tiny row groups cost more to open than to read, so they are read together."""
    merged: list[int] = []
    for size in sizes:
        if merged and merged[-1] + size <= few:
            merged[-1] += size
        else:
            merged.append(size)
    return merged


def _regroup(rows: int, source: IO[bytes], copy: IO[bytes]) -> None:
    file = pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
    with pq.ParquetWriter(copy, file.schema_arrow, use_dictionary=False, write_statistics=False) as writer:
        for batch in file.iter_batches(rows, use_threads=False):
            writer.write_batch(batch)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)
