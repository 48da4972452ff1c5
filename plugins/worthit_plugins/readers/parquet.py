"""A Parquet file as pieces, which follow its row groups."""

import re
from collections.abc import Sequence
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
from worthit.data import Block, Content, Heading, ReadOptions, Wanted, check_columns, plain

# Shares of the memory allowed. A row group is fetched whole, so larger ones are regrouped in a copy.
_LARGEST_GROUP = 1 / 2
_SMALL_GROUP = 1 / 32

# A scan keeps its file's metadata, which takes long to parse if there are many row groups.
_scans: "WeakKeyDictionary[Content, pl.LazyFrame]" = WeakKeyDictionary()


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
        start, stop, _ = (wanted.rows or slice(None)).indices(self.sizes[piece])
        start, stop, path = self.starts[piece] + start, self.starts[piece] + stop, self.content.path
        columns = (
            wanted.columns if wanted.columns and set(wanted.columns) <= set(self.stored) else self.stored
        )
        if _version(path) != self.version:
            raise InputError(f"{path} changed while it was being read. Run the command again.")
        try:
            frame = (
                _scan(self.content).select(pl.selectors.by_name(columns)).slice(start, stop - start).collect()
            )
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"Cannot read {path} from row {start + 1:,}: {error}") from error
        return Block(frame, range(start + 1, stop + 1))


def _scan(content: Content) -> pl.LazyFrame:
    if content not in _scans:
        with content.open() as file:
            # Given a file object, Polars would read all of it into memory.
            is_original = getattr(file, "name", None) == str(content.path)
            path = content.path.absolute() if is_original else Path(f"/dev/fd/{file.fileno()}")
            file.flush()
        _scans[content] = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    return _scans[content]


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
