"""Many events at once, as hashed tokens. Making them needs nothing learned, so it can run ahead in a thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from worthit.compiling import kernel
from worthit.data import as_text
from worthit.data.files.frames import VECTOR
from worthit.online.cells import Cells, pooled
from worthit.online.packed import UNPACKABLE, pack, pack_flat, read_packed
from worthit.online.spelling import hash_of
from worthit.online.state import TOKEN, place_of_column
from worthit.online.tokens import DROPPED, HASH, TAG

_BLANKS = bytes(range(ord(" ") + 1))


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


@lru_cache(maxsize=2**16)
def key_of(name: str) -> np.uint64:
    """A column's key, without its tag."""
    return np.uint64(hash_of(name.encode(errors="replace").strip(_BLANKS).lower())) & HASH


def keys_of(states: np.ndarray, columns: Sequence[str], learning: bool) -> np.ndarray:
    """With `learning`, the columns count as seen."""
    tagged = {key & HASH: key for key in states["named"][0, : states["named_count"][0]]}
    keys = np.array([tagged.get(key, key) for key in map(key_of, columns)], np.uint64)
    if learning:
        states["seen"][0, place_of_column(keys)] = 1
    return keys


def events_of_frame(frame: pl.DataFrame, states: np.ndarray, learning: bool = False) -> Events:
    """One event for each row."""
    keys = keys_of(states, frame.columns, learning)
    if VECTOR in frame.dtypes:
        return events_of_mappings(
            [_with_entries(row) for row in frame.iter_rows(named=True)], states, learning
        )
    kept = keys & TAG != DROPPED
    if not kept.any() or frame.is_empty():
        return Events(np.empty(0, TOKEN), np.zeros(frame.height + 1, np.int64))
    return Events(*Cells.of_columns(list(map(text_of, compress(frame, kept)))).tokens(keys[kept]))


def events_of_mappings(
    mappings: Sequence[Mapping[str, Any]], states: np.ndarray, learning: bool = False
) -> Events:
    try:
        events = _events_of_packed(list(map(pack, mappings)), states, learning)
    except UNPACKABLE:
        events = None
    if events is None:
        events = _events_of_packed(list(map(pack_flat, mappings)), states, learning)
    assert events is not None
    return events


def _events_of_packed(packed: Sequence[bytes], states: np.ndarray, learning: bool) -> Events | None:
    """None if one of them is not flat."""
    data = np.frombuffer(b"".join(packed), np.uint8)
    tokens, offsets = pooled(len(data) + 2, TOKEN), np.zeros(len(packed) + 1, np.int64)
    flat = _tokenise_packed(states, np.cumsum([0, *map(len, packed)]), data, tokens, offsets, learning)
    return Events(tokens, offsets) if flat else None


def text_of(series: pl.Series) -> pl.Series:
    return series if series.dtype == pl.String else as_text(series)


def _with_entries(row: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {entry["index"]: entry["value"] for entry in cell} if isinstance(cell, list) else cell
        for name, cell in row.items()
    }


@kernel(_nrt=False)
def _tokenise_packed(states: Any, ends: Any, data: Any, tokens: Any, offsets: Any, learning: bool) -> bool:
    for event in range(len(ends) - 1):
        count = read_packed(
            states[0], tokens[offsets[event] :], data[ends[event] : ends[event + 1]], learning
        )
        if count < 0:
            return False
        offsets[event + 1] = offsets[event] + count
    return True
