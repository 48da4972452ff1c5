"""The cells of a table as places in one run of bytes, and their tokens."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from worthit.compiling import kernel
from worthit.data import count_byte
from worthit.online.spelling import word_at
from worthit.online.state import TOKEN
from worthit.online.tokens import DROPPED, TAG, UNUSUAL, add_text, short_token
from worthit.simd import across, equal_bytes, frozen, lowest_bit, padded, pointer

_LINE_FEED = ord("\n")


class Cells(NamedTuple):
    """Cell k is `data[starts[k] : starts[k + 1] - gap]`. `steps` lead to the next row and the next column."""

    data: np.ndarray
    starts: np.ndarray
    gap: int
    rows: int
    steps: tuple[int, int]

    @classmethod
    def of_columns(cls, columns: Sequence[pl.Series]) -> "Cells":
        array = pl.concat(columns).fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        _, starts, data = array.buffers()
        rows, starts = len(columns[0]), np.frombuffer(starts, np.int64)[array.offset :]
        return cls(frozen(np.frombuffer(data, np.uint8)), frozen(starts), 0, rows, (1, rows))

    @classmethod
    def of_lines(cls, lines: bytes, separator: bytes, width: int) -> "Cells | None":
        """Of lines that have no quotation marks. None unless each has `width` cells."""
        data, starts = np.frombuffer(lines, np.uint8), starts_after(lines, separator)
        rows = count_byte(lines, b"\n")
        if len(starts) != rows * width + 1 or (data[starts[width::width] - 1] != _LINE_FEED).any():
            return None
        return cls(data, frozen(starts), 1, rows, (width, 1))

    def text(self, column: int) -> pl.Series:
        """Of each line, this column."""
        return pl.Series(self._spans(column, column, self.gap))

    def leading(self, columns: int) -> pl.Series:
        """The first columns of all lines as one text, which is searched far faster than each line's."""
        spans = self._spans(0, min(columns, self.steps[0]) - 1, 0)
        return pl.Series([spans.buffers()[2].to_pybytes().decode()])

    def _spans(self, first: int, last: int, gap: int) -> pa.Array:
        width = self.steps[0]
        edges = np.column_stack([self.starts[first:-1:width], self.starts[last + 1 :: width] - gap])
        parts = pa.LargeStringArray.from_buffers(edges.size - 1, pa.py_buffer(edges), pa.py_buffer(self.data))
        return parts.take(np.arange(0, edges.size, 2))

    def tokens(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given each column's key, the tokens of all rows, and the place at which those of each row start."""
        offsets, room = np.zeros(self.rows + 1, np.int64), (self.rows + 1) * len(keys)
        kinds = (np.uint64, np.uint64, np.float64, np.int64)
        lanes = tuple(np.zeros(padded(len(keys)), kind) for kind in kinds)
        lanes[0][: len(keys)] = keys
        # Only a cell with several words has more than one token.
        if not _tokenise(self, len(keys), lanes, offsets, tokens := pooled(room, TOKEN)):
            _tokenise(
                self, len(keys), lanes, offsets, tokens := pooled(3 * room + len(self.data) // 2, TOKEN)
            )
        return tokens, offsets


def pooled(count: int, dtype: np.dtype) -> np.ndarray:
    """From Arrow's pool, which reuses memory. Fresh pages from the system cost more than filling them."""
    return np.frombuffer(pa.allocate_buffer(int(count) * dtype.itemsize), dtype)


def starts_after(lines: bytes, separator: bytes = b"\n") -> np.ndarray:
    """0, and the place after each separator and line feed."""
    starts = pooled(len(lines) + 1, np.dtype(np.int64))
    return starts[: _find_starts(np.frombuffer(lines, np.uint8), separator[0], starts)]


@kernel(_nrt=False)
def _find_starts(data: Any, separator: int, starts: Any) -> int:
    starts[0], count, whole = 0, 1, len(data) & -64
    for first in range(0, whole, 64):
        found = equal_bytes(data, first, separator) | equal_bytes(data, first, _LINE_FEED)
        while found:
            starts[np.uint64(count)] = first + lowest_bit(found) + 1
            count, found = count + 1, found & (found - np.uint64(1))
    for position in range(whole, len(data)):
        starts[count] = position + 1
        count += data[position] == separator or data[position] == _LINE_FEED
    return count


@kernel(_nrt=False)
def _tokenise(cells: Cells, width: int, arrays: Any, offsets: Any, tokens: Any) -> bool:
    """False if there was no room for the tokens. The usual cells of a row are read all at once, in vector lanes."""
    (data, starts, gap, _, (down, along)), (columns, keys, values, counts) = cells, arrays
    lanes = (pointer(columns, 0), pointer(keys, 0), pointer(values, 0), pointer(counts, 0))
    for row in range(len(offsets) - 1):
        first, count = pointer(starts, row * down), offsets[row]
        for j in range(np.uint64(width)):
            cell = pointer(first, np.int64(j) * along)
            keys[j], counts[j] = word_at(data, cell[0]), cell[1] - gap - cell[0]
        across(_read_lane, len(columns), lanes)
        if count + width > len(tokens):
            return False
        for j in range(np.uint64(width)):
            if counts[j] == UNUSUAL:
                cell = pointer(first, np.int64(j) * along)
                if count + width + 2 + (cell[1] - cell[0]) // 2 > len(tokens):
                    return False
                count = add_text(tokens, count, columns[j], data, cell[0], cell[1] - gap)
            else:
                # Written even for an empty cell: a branch here would often be guessed wrong.
                token = tokens[np.uint64(count)]
                token.key, token.value = keys[j], values[j]
                count += counts[j]
        offsets[row + 1] = count
    return True


def _read_lane(j: int, columns: Any, keys: Any, values: Any, counts: Any) -> None:
    """A cell's first word and size become its token and their count."""
    keys[j], values[j], count = short_token(columns[j], keys[j], counts[j])
    counts[j] = count * (columns[j] & TAG != DROPPED)
