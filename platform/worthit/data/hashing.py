"""The one hash of text. Stored models depend on it, so it must never change.

FNV-1a over the bytes, then MurmurHash3's finaliser, which spreads them over all 64 bits.
All but `hash_texts` are for use inside compiled code.
"""

import numpy as np
import polars as pl
from numba.extending import register_jitable

from worthit.compiling import kernel

EMPTY = np.uint64(0xCBF29CE484222325)


@register_jitable
def absorb(state: np.uint64, byte: np.uint8) -> np.uint64:
    """The state after one more byte. Start from `EMPTY`, and end with `mix`."""
    return (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@register_jitable
def mix(state: np.uint64) -> np.uint64:
    """A one-to-one scramble in which every bit of the result depends on every bit of the state."""
    state = (state ^ (state >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    state = (state ^ (state >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return state ^ (state >> np.uint64(33))


@register_jitable
def hash_bytes(data: np.ndarray, start: int, end: int) -> np.uint64:
    """The hash of `data[start:end]`."""
    state = EMPTY
    for position in range(start, end):
        state = absorb(state, data[position])
    return mix(state)


def hash_texts(texts: pl.Series) -> np.ndarray:
    """The hash of each string. None may be null."""
    ends = texts.str.len_bytes().cast(pl.Int64).cum_sum().to_numpy(writable=True)
    hashes = np.empty(len(texts), np.uint64)
    _hash_each(np.frombuffer(texts.str.join().item().encode(), np.uint8), ends, hashes)
    return hashes


@kernel
def _hash_each(text: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    start = 0
    for index in range(len(ends)):
        hashes[index] = hash_bytes(text, start, ends[index])
        start = ends[index]
