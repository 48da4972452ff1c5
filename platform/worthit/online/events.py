"""Many events at once, as hashed tokens. Making them needs nothing learned, so it can run ahead in threads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from worthit.compiling import kernel
from worthit.data import as_numbers, as_text
from worthit.data.frames import VECTOR
from worthit.data.numbers import Decimal, decimal_shown
from worthit.online.packed import UNPACKABLE, pack, pack_flat, read_packed
from worthit.online.state import TOKEN
from worthit.online.tokens import DROPPED, TAG, add_text, column_key

_TILE_ROWS = 128
_WRITTEN_NUMBER = r"^[-+−(]?\p{Sc}?\s?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[%\p{Sc}]?\)?$"
# A quick first look: digits and one of the marks, with no letter but an exponent's.
_MAY_BE_WRITTEN = re.compile(r"(?=[\W\deE]+$)(?=.*\d).*[,%'$\x80-\U0010ffff]").match


@dataclass(frozen=True)
class Events:
    """Event i is `tokens[offsets[i]:offsets[i + 1]]`."""

    tokens: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.tokens[self.offsets[index] : self.offsets[index + 1]]

    @classmethod
    def joined(cls, events: Sequence[np.ndarray]) -> "Events":
        return cls(np.concatenate([np.empty(0, TOKEN), *events]), np.cumsum([0, *map(len, events)]))


def key_of(states: np.ndarray, name: str) -> np.uint64:
    return np.uint64(_key_of(states, name.encode(errors="replace")))


def events_of_frame(frame: pl.DataFrame, states: np.ndarray) -> Events:
    """One event for each row."""
    if VECTOR in frame.dtypes:
        return events_of_mappings([_with_entries(row) for row in frame.iter_rows(named=True)], states)
    keys = {name: key for name in frame.columns if (key := key_of(states, name)) & TAG != DROPPED}
    if not keys or frame.is_empty():
        return Events(np.empty(0, TOKEN), np.zeros(frame.height + 1, np.int64))
    newest = pl.CompatLevel.newest()
    cells = pa.concat_arrays([text_of(frame[name]).to_arrow(compat_level=newest) for name in keys])
    buffers = [np.frombuffer(buffer, np.uint8) for buffer in cells.buffers()[1:]]
    starts = np.cumsum([len(buffer) for buffer in buffers])
    data = np.concatenate(buffers, out=_pooled(starts[-1], np.dtype(np.uint8)))
    views = data[: 16 * len(cells)].view(np.int32)
    sizes = _pooled(len(cells), views.dtype).reshape(len(keys), -1)
    np.multiply(views[::4], cells.is_valid().to_numpy(zero_copy_only=False), out=sizes.ravel())
    room = sizes.sum(axis=0, dtype=np.int64) // 2 + 2 * len(keys)
    tokens, offsets = _pooled(room.sum(), TOKEN), np.zeros(frame.height + 1, np.int64)
    _tokenise_cells(np.array(list(keys.values())), sizes, views, starts, data, room, tokens, offsets)
    return Events(tokens, offsets)


def events_of_mappings(mappings: Sequence[Mapping[str, Any]], states: np.ndarray) -> Events:
    try:
        events = events_of_packed(list(map(pack, mappings)), states)
    except UNPACKABLE:
        events = None
    if events is None:
        events = events_of_packed(list(map(pack_flat, mappings)), states)
    assert events is not None
    return events


def events_of_packed(packed: Sequence[bytes], states: np.ndarray) -> Events | None:
    """None if one of them is not flat."""
    data = np.frombuffer(b"".join(packed), np.uint8)
    tokens, offsets = _pooled(len(data) + 2, TOKEN), np.zeros(len(packed) + 1, np.int64)
    flat = _tokenise_packed(states, np.cumsum([0, *map(len, packed)]), data, tokens, offsets)
    return Events(tokens, offsets) if flat else None


def text_of(series: pl.Series) -> pl.Series:
    return series if series.dtype == pl.String else as_text(series)


def with_plain_numbers(frame: pl.DataFrame, decimal: Decimal | None, presumed: Decimal) -> pl.DataFrame:
    """Rewrites cells such as 1.234,5 or 12% as the plain decimals that the kernels read."""
    rewritten = []
    for series in frame:
        if series.dtype != pl.String or not series.str.contains(r"^[^a-zA-Z]*[,%'’\p{Sc}]").any():
            continue
        written = series.str.contains(_WRITTEN_NUMBER).arg_true()
        cells = series.gather(written)
        numbers = as_numbers(cells, decimal or decimal_shown(cells) or presumed).cast(pl.String)
        rewritten.append(series.clone().scatter(written, numbers.fill_null(cells)))
    return frame.with_columns(rewritten)


def as_table_row(event: Any) -> Any:
    """The event with its cells read as `with_plain_numbers` reads those of a table."""
    if not hasattr(event, "items"):
        return event
    plain = {
        name: _plain_cell(cell)
        for name, cell in event.items()
        if isinstance(cell, str) and _MAY_BE_WRITTEN(cell)
    }
    return {**event, **plain} if plain else event


@lru_cache(maxsize=2**14)
def _plain_cell(cell: str) -> str:
    text = cell.strip().encode(errors="replace").decode()
    return with_plain_numbers(pl.DataFrame({"cell": [text]}), None, "point").item()


def _pooled(count: int, dtype: np.dtype) -> np.ndarray:
    """From Arrow's pool, which reuses memory. Fresh pages from the system cost more than filling them."""
    return np.frombuffer(pa.allocate_buffer(int(count) * dtype.itemsize), dtype)


def _with_entries(row: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {entry["index"]: entry["value"] for entry in cell} if isinstance(cell, list) else cell
        for name, cell in row.items()
    }


@kernel(_nrt=False)
def _key_of(states: Any, name: bytes) -> np.uint64:
    return column_key(states[0], name, 0, len(name))


@kernel(_nrt=False)
def _tokenise_cells(
    keys: Any, sizes: Any, views: Any, starts: Any, data: Any, room: Any, tokens: Any, offsets: Any
) -> None:
    """Reads Arrow's string views: a length, then up to 12 bytes in place, or else a buffer's number and an offset.

    Going down one column at a time is twice as fast as going along rows. So each row of a tile is given its
    room, `offsets` holds how far it is filled, and the gaps are closed afterwards.
    """
    rows = len(room)
    for first in range(0, rows, _TILE_ROWS):
        last, count = min(first + _TILE_ROWS, rows), offsets[first]
        begin = count
        for row in range(first, last):
            offsets[row + 1] = begin
            begin += room[row]
            room[row] = offsets[row + 1]
        for column in range(len(keys)):
            for row in range(first, last):
                size, view = np.int64(sizes[column, row]), 4 * (column * rows + row)
                start = 4 * view + 4
                if size > 12:
                    start = starts[views[view + 2]] + views[view + 3]
                offsets[row + 1] = add_text(tokens, offsets[row + 1], keys[column], data, start, start + size)
        for row in range(first, last):
            for index in range(room[row], offsets[row + 1]):
                source, target = tokens[np.uint64(index)], tokens[np.uint64(count)]
                target.key, target.value = source.key, source.value
                count += 1
            offsets[row + 1] = count


@kernel(_nrt=False)
def _tokenise_packed(states: Any, ends: Any, data: Any, tokens: Any, offsets: Any) -> bool:
    for event in range(len(ends) - 1):
        count = read_packed(states[0], tokens[offsets[event] :], data[ends[event] : ends[event + 1]])
        if count < 0:
            return False
        offsets[event + 1] = offsets[event] + count
    return True
