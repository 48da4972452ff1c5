"""Finds the lines of a file that were already learned from another, or from an earlier version of itself.

Two events can be equal by chance, so one equal line shows nothing. A run of them does, if it is varied enough.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.data.hashing import mix
from worthit.online.cells import starts_after
from worthit.online.spelling import word_at

# Chance is ruled out by this many bytes in lines that occur once, or by this many different sequences of lines.
TELLING_BYTES, _TELLING_LINES, _TELLING_SEQUENCES = 512, 4, 64
_SEQUENCE = 16
_MOST_SHIFTS = 256
# Two files that share this much of the shorter one are versions of each other.
_MOSTLY = 0.9


@dataclass(frozen=True)
class LineHashes:
    """The hashes of some of a file's lines, with their numbers from 0. The first and the last are always among them."""

    numbers: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))

    @property
    def count(self) -> int:
        """How many lines the file has."""
        return int(self.numbers[-1]) + 1 if len(self.numbers) else 0

    def extended(self, hashes: np.ndarray) -> "LineHashes":
        numbers = self.count + np.arange(len(hashes))
        return LineHashes(np.concatenate([self.numbers, numbers]), np.concatenate([self.hashes, hashes]))

    def thinned(self, size: int) -> "LineHashes":
        """Keeps `size` lines at each end, and up to as many that are evenly spaced between."""
        if len(self.numbers) <= 3 * size:
            return self
        stride = 1 << (self.count // size).bit_length()
        keep = (self.numbers < size) | (self.numbers >= self.count - size) | (self.numbers % stride == 0)
        return LineHashes(self.numbers[keep], self.hashes[keep])


def hash_lines(data: bytes) -> np.ndarray:
    """A hash for each line, whatever its ending. Stored offsets depend on it."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    starts = starts_after(data if data.endswith(b"\n") or not data else data + b"\n")
    hashes = np.empty(len(starts) - 1, np.uint64)
    _hash_lines(np.frombuffer(data, np.uint8), starts, hashes)
    return hashes


@kernel(_nrt=False)
def _hash_lines(data: Any, starts: Any, hashes: Any) -> None:
    for line in range(len(hashes)):
        start, end = starts[line], starts[line + 1] - 1
        state = np.uint64(end - start)
        for position in range(start, end, 8):
            spare = np.uint64(8 * max(0, position + 8 - end))
            state = (state ^ (word_at(data, position) << spare)) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
        hashes[line] = mix(state)


class Lines:
    """All the lines of one file, which take `size` bytes."""

    def __init__(self, hashes: np.ndarray, size: int) -> None:
        self.hashes = hashes
        self._bytes_in_a_line = size / max(1, len(hashes))
        self._sequences = _sequences(hashes)
        self._anchors = [_singles(keys) for keys in (hashes, self._sequences)]
        self._single = np.zeros(len(hashes), bool)
        self._single[self._anchors[0][1]] = True

    def shared_with(self, old: LineHashes, same_file: bool) -> np.ndarray:
        """Which lines are among the `old` ones. In the `same_file`, one need only begin with all of the other."""
        count = len(self.hashes)
        shared, edited = np.zeros(count, bool), np.zeros(count, bool)
        at_the_edges = np.zeros(count, bool)
        for shift in self._shifts(old):
            inside = slice(*np.searchsorted(old.numbers, [-shift, count - shift]))
            places = old.numbers[inside] + shift
            equal = self.hashes[places] == old.hashes[inside]
            lowest, highest = max(0, shift), min(count, old.count + shift)
            edges = np.flatnonzero(np.diff(equal, prepend=False, append=False))
            for first, last in edges.reshape(-1, 2)[np.diff(edges)[::2] >= min(_TELLING_LINES, len(equal))]:
                if self._is_telling(places[first:last]) or (same_file and not shift and equal.all()):
                    start = places[first] if first else lowest
                    end = places[last - 1] + 1 if last < len(places) else highest
                    shared[start:end] = True
                    # A shared start, or a rolling window with its oldest or its newest events first.
                    at_the_edges[start:end] |= start == 0 or (start == shift and end == count)
            anchors = places[equal & self._single[places]]
            if same_file and self._is_telling(anchors):
                between = places[(places >= anchors[0]) & (places <= anchors[-1])]
                edited[anchors[0] : anchors[-1] + 1] |= len(anchors) >= _MOSTLY * self._single[between].sum()
        mostly = _MOSTLY * min(count, old.count)
        if (shared | edited).sum() >= mostly:
            return shared | edited
        # The same events in another order. Only where no two events are alike does an equal line show that.
        if self._single.mean() > 0.99 and len(old.hashes) == old.count:
            common = np.isin(self.hashes, old.hashes)
            if common.sum() >= mostly and self._is_telling(np.flatnonzero(common)):
                return common
        return at_the_edges

    def _shifts(self, old: LineHashes) -> list[int]:
        """How far the old lines may have moved, judged by what occurs once in each file."""
        shifts = []
        for (keys, places), theirs in zip(self._anchors, (old.hashes, _sequences(old.hashes)), strict=True):
            old_keys, old_places = _singles(theirs)
            if len(keys):
                nearest = np.searchsorted(keys, old_keys).clip(max=len(keys) - 1)
                found = keys[nearest] == old_keys
                shifts.append(places[nearest[found]] - old.numbers[old_places[found]])
        values, counts = np.unique(np.concatenate([[0], *shifts]), return_counts=True)
        likeliest = np.argsort(-counts)[: min(_MOST_SHIFTS, np.count_nonzero(counts >= _TELLING_LINES))]
        return list({0, *values[likeliest].tolist()})

    def _is_telling(self, places: np.ndarray) -> bool:
        singles = np.count_nonzero(self._single[places])
        if singles >= max(_TELLING_LINES, TELLING_BYTES / self._bytes_in_a_line):
            return True
        return len(places) >= _TELLING_SEQUENCES and (
            len(np.unique(self._sequences[places])) >= _TELLING_SEQUENCES
        )


def _sequences(hashes: np.ndarray) -> np.ndarray:
    """For each line, a hash of it and of those just before it."""
    sequences, width = hashes.copy(), 1
    while width < _SEQUENCE:
        sequences[width:] = mix(sequences[:-width]) + sequences[width:]
        width *= 2
    return sequences


def _singles(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys that occur once, in order, and where each is."""
    values, places, counts = np.unique(keys, return_index=True, return_counts=True)
    return values[counts == 1], places[counts == 1]
