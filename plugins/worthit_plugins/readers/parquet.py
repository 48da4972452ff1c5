"""A Parquet file as partitions, which follow its row groups."""

import re
from bisect import bisect_left, bisect_right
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

from worthit import Finding, InputError
from worthit.data import (
    Block,
    Content,
    Heading,
    ReadOptions,
    Wanted,
    changed_error,
    check_columns,
    listed,
    past_limit,
    plain,
)

# Shares of the memory allowed. A row group is fetched whole, so larger ones are regrouped in a copy.
_LARGEST_GROUP = 1 / 2
_SMALL_GROUP = 1 / 32
# Parquet stores a repeated value once, so a real table may pack far better than text does.
_MOST_PACKING, _ALWAYS_ALLOWED = 2000, 2**28

# A scan keeps its file's metadata, which takes long to parse if there are many row groups.
_scans: "WeakKeyDictionary[Content, pl.LazyFrame]" = WeakKeyDictionary()
_metadata: "WeakKeyDictionary[Content, pq.FileMetaData]" = WeakKeyDictionary()


@dataclass(frozen=True)
class ParquetFile:
    """Partition i is `sizes[i]` rows from row `starts[i]`; or row group i of a copy, if the file is `copied`."""

    content: Content
    heading: Heading
    stored: tuple[str, ...]
    texts: frozenset[str]
    sizes: Sequence[int]
    starts: Sequence[int]
    version: tuple[int, int]
    copied: bool
    columnar: ClassVar[bool] = True

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "ParquetFile":
        content, memory, version = Content(path), options.memory_mb * 2**20, _version(path)
        try:
            with content.open() as file:
                packed = getattr(file, "name", None) != str(path)
                parquet = pq.ParquetFile(file)
                metadata, written = parquet.metadata, parquet.schema_arrow
                check_columns(len(written))
                size = _decoded_size(file, metadata, version[0])
            # pandas stores an index that has no name as a column.
            fields = [field for field in written if not re.fullmatch(r"__index_level_\d+__", field.name)]
            usable = [field.with_type(kind) for field in fields if (kind := _usable(field)) is not None]
            schema = pa.schema(usable)
            empty = plain(pl.DataFrame(pa.Table.from_batches([], schema)))
        except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
            raise InputError(f"It is not a whole Parquet file: {error}") from error
        findings = []
        if left_out := [field.name for field in fields if field.name not in schema.names]:
            message = (
                f"Left out {listed(left_out)}: worthit does not read Parquet's maps, JSON or extension types."
            )
            if not schema.names:
                raise InputError(message)
            findings.append(Finding("unread-type", message, "To use one, save it as plain columns."))
        sizes = [rows for i in range(metadata.num_row_groups) if (rows := metadata.row_group(i).num_rows)]
        least = sum(4 if dtype == pl.Float32 else 8 if dtype.is_numeric() else 24 for dtype in empty.dtypes)
        row_bytes = max(least, size / max(1, sum(sizes)), 1)
        few = max(1, int(memory * _SMALL_GROUP / row_bytes))
        # Polars fails on a file with such types, even if it is not to read them.
        odd = any(_usable(field) != field.type for field in written)
        copied = packed or odd or max(sizes, default=0) * row_bytes > memory * _LARGEST_GROUP
        if copied:
            content = Content(path, partial(_regroup, few, schema))
            sizes = [min(few, metadata.num_rows - start) for start in range(0, metadata.num_rows, few)]
        sizes = _merged(sizes, few)
        heading = Heading(tuple(empty.columns), findings=tuple(findings))
        texts = frozenset(
            name
            for name in schema.names
            if empty.schema.get(name) == pl.String and not schema.field(name).type.num_fields
        )
        starts = [0, *accumulate(sizes)]
        return cls(content, heading, tuple(schema.names), texts, sizes, starts, version, copied)

    def read(self, piece: int, wanted: Wanted) -> Block:
        start, stop, _ = (wanted.rows or slice(None)).indices(self.sizes[piece])
        first, path = self.starts[piece] + start, self.content.path
        columns = (
            wanted.columns if wanted.columns and set(wanted.columns) <= set(self.stored) else self.stored
        )
        try:
            if self.copied:
                frame = _row_group(self.content, piece, columns).slice(start, stop - start)
            else:
                if self.content not in _scans:
                    _scans[self.content] = pl.scan_parquet(path, glob=False, hive_partitioning=False)
                coded = [name for name in columns if name in wanted.categories and name in self.texts]
                scan = _scans[self.content].select(
                    pl.selectors.by_name([c for c in columns if c not in coded])
                )
                frame = scan.slice(first, stop - start).collect()
                if coded:
                    every = frame.to_dict() | _dictionaries(self.content, coded, first, stop - start)
                    frame = pl.DataFrame({name: every[name] for name in columns})
        except (OSError, pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"Cannot read {path} from row {first + 1:,}: {error}") from error
        finally:
            if _version(path) != self.version:
                raise changed_error(path)
        return Block(frame, range(first + 1, first + 1 + stop - start))


def _row_group(content: Content, index: int, columns: Sequence[str]) -> pl.DataFrame:
    with content.open() as file:
        parquet = pq.ParquetFile(file, metadata=_metadata.get(content))
        _metadata[content] = parquet.metadata
        return pl.DataFrame(parquet.read_row_group(index, list(columns)))


def _dictionaries(content: Content, columns: list[str], first: int, count: int) -> dict[str, pl.Series]:
    """Text as Parquet stores it: each distinct value once, and its place for each row."""
    known = _metadata.get(content)
    with pq.ParquetFile(content.path, metadata=known, read_dictionary=columns, pre_buffer=False) as file:
        metadata = _metadata[content] = file.metadata
        ends = list(accumulate(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)))
        groups = range(bisect_right(ends, first), bisect_left(ends, first + count) + 1)
        table = file.read_row_groups(groups, columns, use_threads=False).unify_dictionaries()
    table, coded = table.slice(first - [0, *ends][groups[0]], count), {}
    for name in columns:
        cells = table[name].chunk(0) if table[name].num_chunks == 1 else table[name].combine_chunks()
        if not pa.types.is_dictionary(cells.type) or not len(cells.dictionary):
            coded[name] = pl.Series(name, cells)
            continue
        values = pl.Series(name, cells.dictionary)
        coded[name] = values.cast(pl.Enum(values)).gather(pl.Series(cells.indices.view(pa.uint32())))
    return coded


def _usable(field: pa.Field) -> pa.DataType | None:
    """The type in which Polars can take the column, if there is one."""
    kind = field.type
    if isinstance(kind, pa.BaseExtensionType) or b"ARROW:extension:name" in (field.metadata or {}):
        return None
    if pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_decimal256(kind):
        return pa.float64()
    inner = [kind.field(index) for index in range(kind.num_fields)]
    return None if pa.types.is_map(kind) or any(_usable(each) != each.type for each in inner) else kind


def _decoded_size(file: IO[bytes], metadata: pq.FileMetaData, stored: int) -> int:
    """The bytes that the table takes in memory. Far more than a real table of its size would is refused."""
    limit = max(_ALWAYS_ALLOWED, _MOST_PACKING * stored)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    size = sum(group.total_byte_size for group in groups)
    if stored < 2**23:
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        size = max(size, 4 * sum(chunk.num_values for chunk in chunks))
        # A dictionary's values are counted once above, however many rows have each.
        texts = {
            chunk.path_in_schema
            for chunk in chunks
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.has_dictionary_page
            and chunk.num_values * chunk.total_uncompressed_size * len(chunks) > limit
        }
        if texts and size <= limit:
            reader = pq.ParquetFile(file, metadata=metadata, read_dictionary=list(texts))
            for index in range(len(groups)):
                table = reader.read_row_group(index, list(texts))
                size += sum(_text_bytes(part) for column in table.columns for part in column.chunks)
    if size > limit:
        fix = "Few real tables pack so well. If this one does, save it with use_dictionary=False and no compression."
        raise past_limit("Unpacked, the table", size, limit, "bytes", fix)
    return size


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        lengths = pl.Series(array.dictionary.cast(pa.large_binary())).bin.size().cast(pl.Int64)
        return int(lengths.gather(pl.Series(array.indices)).sum())
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if array.type.num_fields else 0


def _merged(sizes: list[int], few: int) -> list[int]:
    """Tiny row groups cost more to open than to read, so they are read together."""
    merged: list[int] = []
    for size in sizes:
        if merged and merged[-1] + size <= few:
            merged[-1] += size
        else:
            merged.append(size)
    return merged


def _regroup(rows: int, schema: pa.Schema, source: IO[bytes], copy: IO[bytes]) -> None:
    file = pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
    with pq.ParquetWriter(copy, schema, use_dictionary=False, write_statistics=False) as writer:
        held = pa.Table.from_batches([], schema)
        for batch in file.iter_batches(rows, columns=schema.names, use_threads=False):
            # A batch may be short, and each row group but the last must be full.
            held = pa.concat_tables([held, pa.Table.from_batches([batch]).select(schema.names).cast(schema)])
            if held.num_rows >= rows:
                writer.write_table(held.slice(0, rows), rows)
                held = held.slice(rows)
        if held.num_rows:
            writer.write_table(held, rows)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
