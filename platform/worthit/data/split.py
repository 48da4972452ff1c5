"""The hash of a row's features, and the rule that holds rows out of a table that is too large to split in memory.

By its hash, a row keeps its side when rows are added or reordered, and copies of a row share a side. The exception is
a row that repeats by nature, as in a table of a few yes/no columns: each copy is then a separate draw.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from worthit.compiling import kernel
from worthit.data.features.arrays import Arrays
from worthit.data.files.names import name_key
from worthit.data.hashing import group_hashes, hash_texts
from worthit.data.parsing.columns import Column

# Copies of one row past this many are separate draws, or one commonplace row could fill a side.
_MOST_COPIES = 16
_NAN_BITS = 0x7FC00000


def _scrambled(bits: np.uint32) -> np.uint32:
    """MurmurHash3's 32-bit finaliser. Unlike a 64-bit one, it runs eight rows to an instruction."""
    bits = np.uint32((bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B))
    bits = np.uint32((bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> 16))


@kernel
def _add_column(hashes: np.ndarray, cells: np.ndarray, salt: np.uint32) -> None:
    """Adds the hash of each cell, given as the bits of a float32. NaN adds nothing, and −0 is 0."""
    for row in range(cells.size):
        size = np.uint32(cells[row] & 0x7FFFFFFF)
        hashed = _scrambled(np.uint32((cells[row] if size else size) ^ salt))
        hashes[row] += hashed if size < 0x7F800000 else np.uint32(0)


def _add(hashes: np.ndarray, cells: np.ndarray, salt: str) -> None:
    # Read-only arrays would need a second compilation.
    bits = np.ascontiguousarray(cells).view(np.uint32).view()
    bits.flags.writeable = False
    _add_column(hashes, bits, np.uint32(zlib.crc32(salt.encode())))


def _bits(column: Column, arrays: Arrays) -> np.ndarray:
    cells = arrays.columns[column.name]
    if column.kind in ("number", "date"):
        return arrays.once(column.name, cells.to_numpy).astype(np.float32, copy=False)
    if column.kind == "text":
        return _text_bits(cells)
    terms = arrays.terms(column.name, column.kind)
    if terms.values is None:
        return _text_bits(terms.keys).take(terms.codes)
    each, indices = np.zeros(terms.codes.size, np.uint32), terms.keys.to_numpy().astype(np.uint32)
    salts = (indices * np.uint32(0x9E3779B1)).take(terms.codes)
    _add(each, (terms.values.astype(np.float32).view(np.uint32) + salts) >> 2, "")
    return (np.bincount(terms.of_rows(np.arange(cells.len())), each, cells.len()) % 2**30).astype(np.uint32)


def _text_bits(cells: pl.Series) -> np.ndarray:
    hashes = (hash_texts(cells.fill_null("") if cells.has_nulls() else cells) >> np.uint64(34)).astype(
        np.uint32
    )
    return np.where(cells.is_null().to_numpy(), np.uint32(_NAN_BITS), hashes) if cells.has_nulls() else hashes


def _past_most_copies(ordered: np.ndarray) -> np.ndarray:
    return ordered[_MOST_COPIES:][ordered[_MOST_COPIES:] == ordered[:-_MOST_COPIES]]


@dataclass(frozen=True)
class HoldoutRule:
    """Holds out `fraction` of the rows, by the cells of `columns`.

    Given a column to go `by`, it holds out that share of its groups or, with a `cut`, the rows from that time on.
    """

    columns: Sequence[Column]
    fraction: float
    seed: int
    repeats_by_nature: bool = False
    commonplace: tuple[int, ...] = ()
    by: Column | None = None
    cut: float | None = None

    def adapted_to(self, cells: pl.DataFrame, streamed: bool) -> "HoldoutRule":
        """Learns from a sample which repeats to expect. In memory, copies are counted where they are."""
        # With few possible rows, equal ones arise by chance.
        possible = 1.0
        for column in self.columns:
            if possible <= 20 * cells.height:
                possible *= math.inf if column.kind == "vector" else cells[column.name].n_unique()
        if possible > 20 * cells.height and not streamed:
            return self
        hashes = np.sort(self.hashes(cells))
        if possible <= 20 * (np.count_nonzero(np.diff(hashes)) + 1):
            return replace(self, repeats_by_nature=True)
        return replace(self, commonplace=tuple(np.unique(_past_most_copies(hashes)).tolist()))

    def draws_of_whole(self, cells: pl.DataFrame | Arrays) -> np.ndarray:
        """A number for each row of a whole table, spread evenly below 2³²."""
        hashes = self.hashes(cells)
        ordered = np.sort(hashes)
        if not self.repeats_by_nature and not _past_most_copies(ordered).size:
            return self._draws(hashes, None)
        # A stable argsort takes several times as long.
        places = np.arange(hashes.size, dtype=np.uint32)
        order = np.sort(hashes.astype(np.uint64) << 32 | places).astype(np.uint32)
        copy = np.empty(hashes.size, np.uint32)
        copy[order] = places - np.maximum.accumulate(places * (ordered != np.roll(ordered, 1)))
        return self._draws(hashes, copy if self.repeats_by_nature else copy * (copy >= _MOST_COPIES))

    def hold_out_of_partition(
        self, cells: pl.DataFrame | Arrays, lines: Sequence[int] | np.ndarray
    ) -> np.ndarray:
        """The same for a partition. Earlier copies cannot be counted here, so lines tell commonplace rows apart."""
        cells = Arrays.of(cells)
        if not self.fraction:
            return np.zeros(len(cells), bool)
        if self.by and self.cut is not None:
            return cells.columns[self.by.name].to_numpy() >= self.cut
        hashes, copy = self.hashes(cells), None
        if self.repeats_by_nature or self.commonplace:
            separate = self.repeats_by_nature | np.isin(hashes, self.commonplace)
            copy = (np.asarray(lines) * separate).astype(np.uint32)
        draws = self._draws(hashes, copy)
        if self.by:
            draws = group_hashes(cells.columns[self.by.name], draws, self.seed)
        return draws < int(self.fraction * 2**32)

    @np.errstate(over="ignore")
    def hashes(self, cells: pl.DataFrame | Arrays) -> np.ndarray:
        """A hash of each row."""
        hashes = np.zeros(len(cells := Arrays.of(cells)), np.uint32)
        for column in self.columns:
            _add(hashes, _bits(column, cells), name_key(column.name))
        return hashes

    def _draws(self, hashes: np.ndarray, copy: np.ndarray | None) -> np.ndarray:
        """A number for each row, spread evenly below 2³²."""
        draws = np.zeros(hashes.size, np.uint32)
        told_apart = hashes if copy is None else hashes + copy * np.uint32(0x9E3779B1)
        _add(draws, told_apart >> 2, f"seed {self.seed}")
        return draws
