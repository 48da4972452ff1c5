"""The hash of text that decides on which side of a split a row falls. It must never change.

FNV-1a over the bytes, then MurmurHash3's finaliser, which spreads them over all 64 bits.
"""

import numpy as np
import polars as pl
from numba.extending import register_jitable

from worthit.compiling import kernel

EMPTY = np.uint64(0xCBF29CE484222325)


@register_jitable
def mix(state: np.uint64) -> np.uint64:
    """A one-to-one scramble in which every bit of the result depends on every bit of the state."""
    state = (state ^ (state >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    state = (state ^ (state >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return state ^ (state >> np.uint64(33))


def hash_texts(texts: pl.Series) -> np.ndarray:
    """The hash of each string. None may be null."""
    array = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, ends, text = array.buffers()
    hashes = np.empty(len(texts), np.uint64)
    _hash_each(np.frombuffer(text, np.uint8), np.frombuffer(ends, np.int64)[array.offset :], hashes)
    return hashes


def group_hashes(cells: pl.Series, otherwise: np.ndarray, seed: int) -> np.ndarray:
    """A 32-bit hash of each parsed cell. A row without one is a group of its own, whose hash is in `otherwise`."""
    if cells.dtype.is_numeric():
        bits = (cells.cast(pl.Float64).to_numpy() + 0.0).view(np.uint64)
    else:
        bits = hash_texts(cells.cast(pl.String).fill_null(""))
    hashes = (mix(mix(bits) + np.uint64(seed)) >> np.uint64(32)).astype(np.uint32)
    return np.where(cells.is_null().to_numpy(), otherwise, hashes)


@kernel
def _hash_each(text: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    for index in range(len(hashes)):
        state = EMPTY
        for position in range(np.uint64(ends[index]), np.uint64(ends[index + 1])):
            state = (state ^ np.uint64(text[position])) * np.uint64(0x100000001B3)
        hashes[index] = mix(state)
