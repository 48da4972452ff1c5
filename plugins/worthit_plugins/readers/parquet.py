"""A Parquet file as pieces, which follow its row groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import ClassVar

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from worthit import InputError
from worthit.data import Block, Content, Heading, ReadOptions, Wanted, plain

# The share of the memory allowed that one decoded piece may take.
_PIECE_SHARE = 1 / 4


@dataclass(frozen=True)
class ParquetFile:
    """Piece i is `sizes[i]` rows from row `starts[i]`."""

    content: Content
    heading: Heading
    stored: tuple[str, ...]
    sizes: Sequence[int]
    starts: Sequence[int]
    file_bytes: int
    columnar: ClassVar[bool] = True

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "ParquetFile":
        content = Content(path)
        try:
            with content.open() as file:
                metadata = pq.read_metadata(file)
                file.seek(0)
                schema = pl.read_parquet_schema(file)
        except (pa.ArrowException, pl.exceptions.PolarsError) as error:
            raise InputError(f"It is not a whole Parquet file: {error}") from error
        # pandas stores an index that has no name as a column.
        schema = {
            name: dtype for name, dtype in schema.items() if not re.fullmatch(r"__index_level_\d+__", name)
        }
        empty = plain(pl.DataFrame(schema=schema))
        least_row_bytes = sum(
            4 if dtype == pl.Float32 else 8 if dtype.is_numeric() else 24 for dtype in empty.dtypes
        )
        sizes: list[int] = []
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            rows = group.num_rows
            decoded = max(group.total_byte_size, rows * least_row_bytes)
            count = min(rows, int(decoded / (options.memory_mb * 2**20 * _PIECE_SHARE)) + 1)
            for size in ((rows + index) // count for index in range(count)):
                # Tiny row groups cost more to open than to read, so they are read together.
                if sizes and (sizes[-1] + size) * decoded / rows < options.memory_mb * 2**14:
                    sizes[-1] += size
                else:
                    sizes.append(size)
        starts = [0, *accumulate(sizes)]
        return cls(content, Heading(tuple(empty.columns)), tuple(schema), sizes, starts, path.stat().st_size)

    def read(self, piece: int, wanted: Wanted) -> Block:
        start, stop, _ = (wanted.rows or slice(None)).indices(self.sizes[piece])
        first = self.starts[piece] + start
        columns = (
            wanted.columns if wanted.columns and set(wanted.columns) <= set(self.stored) else self.stored
        )
        try:
            with self.content.open() as file:
                if self.content.path.stat().st_size != self.file_bytes:
                    raise InputError(
                        f"{self.content.path} changed while it was being read. Run the command again."
                    )
                scan = pl.scan_parquet(file).slice(first, stop - start)
                positions = {name: index for index, name in enumerate(scan.collect_schema())}
                frame = scan.select(pl.nth([positions[name] for name in columns])).collect()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot read {self.content.path} from row {first + 1:,}: {error}") from error
        return Block(frame, range(first + 1, first + 1 + frame.height))
