"""Tokens of a table's cells, read in place from Arrow's string views.

A view is 16 bytes: a length, then up to 12 bytes of text, or else four of them, a buffer's number and an offset.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from worthit.compiling import kernel
from worthit.online.state import TOKEN
from worthit.online.tokens import UNUSUAL, add_text, short_token
from worthit.simd import across, bytes_at, eight_bytes, padded, pointer

# Whole lanes, but no power of two, with which a tile's columns would share cache sets.
_TILE_ROWS = 48
_COLUMN = np.dtype([(name, "i8") for name in ("validity", "views", "offset", "first_buffer")])
_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)


def tokenise(table: pa.Table, keys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The tokens of all rows. `offsets` is filled with the place at which those of each row end."""
    tokens, first = pooled(len(table) * len(keys) + 2, TOKEN), 0
    tile = tuple(np.empty((len(keys), _TILE_ROWS), dtype) for dtype in (np.uint64, np.float64, np.uint8))
    for batch in table.to_batches():
        columns, buffers = _addresses(batch.columns)
        ends, done = offsets[first : first + len(batch) + 1], 0
        while (done := _tokenise(keys, columns, buffers, tile, tokens, ends, done)) < len(batch):
            tokens, full = pooled(4 * len(tokens), TOKEN), tokens[: ends[done]]
            tokens[: len(full)] = full
        first += len(batch)
    return tokens


def pooled(count: int, dtype: np.dtype) -> np.ndarray:
    """From Arrow's pool, which reuses memory. Fresh pages from the system cost more than filling them."""
    return np.frombuffer(pa.allocate_buffer(int(count) * dtype.itemsize), dtype)


def _addresses(arrays: Sequence[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """A `_COLUMN` for each array, and all their buffers of long texts. They hold as long as the arrays live."""
    columns = []
    buffers: list[int] = []
    for array in arrays:
        validity, views, *long = array.buffers()
        columns.append((validity.address if validity else 0, views.address, array.offset, len(buffers)))
        buffers += [buffer.address for buffer in long]
    return np.array(columns, _COLUMN), np.array(buffers, np.int64)


@kernel(_nrt=False)
def _tokenise(keys: Any, columns: Any, buffers: Any, tile: Any, tokens: Any, offsets: Any, start: int) -> Any:
    """Goes on from row `start`, and returns the first for whose tokens there was no room.

    The usual cells of a tile are read down each column, in vector lanes, and then gathered along the rows.
    """
    (tile_keys, tile_values, tile_counts), rows, count = tile, len(offsets) - 1, offsets[start]
    for first in range(start, rows, _TILE_ROWS):
        height = min(_TILE_ROWS, rows - first)
        for j in range(len(keys)):
            _read_down(keys[j], columns[j], first, height, tile_keys[j], tile_values[j], tile_counts[j])
        for i in range(np.uint64(height)):
            if count + len(keys) > len(tokens):
                return first + np.int64(i)
            for j in range(np.uint64(len(keys))):
                if tile_counts[j, i] == UNUSUAL:
                    data, begin, end = _text_of(columns[j], buffers, first + np.int64(i))
                    if count + len(keys) + 2 + (end - begin) // 2 > len(tokens):
                        return first + np.int64(i)
                    count = add_text(tokens, count, keys[j], data, begin, end)
                else:
                    # Written even for an empty cell: a branch here would often be guessed wrong.
                    token = tokens[np.uint64(count)]
                    token.key, token.value = tile_keys[j, i], tile_values[j, i]
                    count += tile_counts[j, i]
            offsets[first + np.int64(i) + 1] = count
    return rows


def _read_down(
    key: np.uint64, column: Any, first: int, height: int, keys: Any, values: Any, counts: Any
) -> None:
    first += column.offset
    views = bytes_at(column.views + 16 * first, 16 * height)
    # Lanes may run past the last row, so the views are first copied to where their tokens will be.
    for i in range(height):
        keys[i], values[i] = (
            eight_bytes(views, 16 * i),
            np.uint64(eight_bytes(views, 16 * i + 8)).view(np.float64),
        )
    across(_read_view, padded(height), (key, pointer(keys, 0), pointer(values, 0), pointer(counts, 0)))
    if column.validity:
        for i in range(height):
            counts[i] *= bytes_at(column.validity + (first + i >> 3), 1)[0] >> (first + i & 7) & 1


def _read_view(i: int, key: np.uint64, keys: Any, values: Any, counts: Any) -> None:
    low, high = keys[i], np.float64(values[i]).view(np.uint64)
    text = low >> _HALF | high << _HALF, high >> _HALF
    keys[i], values[i], counts[i] = short_token(key, text[0], text[1], np.int64(low & _LOW))


def _text_of(column: Any, buffers: Any, row: Any) -> tuple[Any, int, Any]:
    """Some bytes, and where in them the cell starts and ends."""
    view = bytes_at(column.views + 16 * (column.offset + row), 16)
    size, place = np.int64(eight_bytes(view, 0) & _LOW), eight_bytes(view, 8)
    if size <= 12:
        return view, 4, 4 + size
    return (
        bytes_at(buffers[column.first_buffer + np.int64(place & _LOW)] + np.int64(place >> _HALF), size),
        0,
        size,
    )
