"""Compares a new or rewritten file with those that were learned."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from worthit.findings import Finding
from worthit.online.offsets import LATEST_FILES, Offset, Offsets, is_rotation_of, unrotated
from worthit.online.overlap import TELLING_BYTES, Lines

_MOST_COMPARED = 64


@dataclass
class Repeats:
    """`lines` says which lines were learned before, and from number `new_from` on all are new."""

    lines: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    new_from: int = 0
    # The offsets all of whose lines are in the file.
    contained: set[int] = field(default_factory=set)
    finding: Finding | None = None


def find_repeats(
    path: Path, file: IO[bytes], hashes: np.ndarray, size: int, header_lines: int | None, offsets: Offsets
) -> Repeats:
    """`hashes` are of the file's lines below the header, which take `size` bytes. A binary table has no lines."""
    repeats, sources = Repeats(np.zeros(len(hashes), bool)), []
    if not len(hashes):
        return repeats
    shared = {}
    if candidates := _candidates(path, hashes, offsets):
        lines = Lines(hashes, size)
        shared = {
            key: lines.shared_with(old.hashes, _is_same_file(path, old)) for key, old in candidates.items()
        }
    for key, old in offsets.items():
        if not old.hashes.count and _begins_as(path, file, old, is_text=header_lines is not None):
            shared[key] = np.arange(len(hashes)) < old.lines - (header_lines or 0)
    for key in [key for key in shared if shared[key].any()]:
        old, mask = offsets[key], shared[key]
        count = old.hashes.count or old.lines - (header_lines or 0)
        is_contained = mask.sum() >= count
        repeats.lines |= mask
        # A file that stops amid known lines may be being written again.
        last = int(np.flatnonzero(mask)[-1])
        repeats.new_from = max(repeats.new_from, last + (1 if is_contained else 2))
        repeats.contained |= {key} if is_contained else set()
        kept = not old.hashes.count or (
            is_contained and np.array_equal(hashes[old.hashes.numbers], old.hashes.hashes)
        )
        sources += [] if kept and _is_same_file(path, old) else [old.path]
    if header_lines is None:
        repeats.new_from = len(hashes) + 1
    repeats.finding = _finding(str(path), int(repeats.lines.sum()), sources, offsets)
    return repeats


def _candidates(path: Path, hashes: np.ndarray, offsets: Offsets) -> Offsets:
    """Those with a line in common, among the latest files and the ones whose first or last line is here."""
    hashed = {key: old for key, old in offsets.items() if old.hashes.count}
    here = pl.Series(hashes)

    def present(wanted: np.ndarray) -> np.ndarray:
        return np.isin(wanted, here.filter(here.is_in(pl.Series(wanted).implode())).unique().to_numpy())

    ends = present(np.array([old.hashes.hashes[[0, -1]] for old in hashed.values()], np.uint64).ravel())
    likeness = dict(zip(hashed, ends.reshape(-1, 2).sum(axis=1), strict=True))
    alike = sorted((key for key in hashed if likeness[key]), key=likeness.__getitem__)[-_MOST_COMPARED:]
    versions = [key for key, old in hashed.items() if old.path == str(path)]
    others = [key for key in {*list(hashed)[-LATEST_FILES:], *versions} if key not in alike]
    if others and not present(np.concatenate([hashed[key].hashes.hashes for key in others])).any():
        others = []
    return {key: hashed[key] for key in [*alike, *others]}


def _is_same_file(path: Path, old: Offset) -> bool:
    """Whether the names are those of one log. Daily files are not, while both are there."""
    original = Path(old.path)
    if path == original or is_rotation_of(path, original):
        return True
    return unrotated(path) == unrotated(original) and not original.exists()


def _begins_as(path: Path, file: IO[bytes], old: Offset, is_text: bool) -> bool:
    """For an offset of format version 1, which has only its digests."""
    if old.path == str(path):
        return old.head_matches(file) or old.tail_matches(file)
    is_telling = old.head_size >= TELLING_BYTES or _is_same_file(path, old)
    return is_telling and old.head_matches(file) and (not is_text or old.tail_matches(file))


def _finding(path: str, count: int, sources: list[str], offsets: Offsets) -> Finding | None:
    if path in sources:
        return Finding(
            "file-edited",
            f"{path} was written again. The {count:,} of its lines that were learned before were left out.",
            "Nothing, unless old events were corrected: then start a new name.",
            {"count": count},
        )
    if sources:
        return Finding(
            "repeated-events",
            f"{count:,} lines of {path} were left out, since they were learned from {sources[0]}.",
            "If they are new events that only look the same, give the events a column of times or ids.",
            {"count": count},
        )
    lost = [old for old in offsets.values() if old.path == path][-1:]
    if count or not lost or not (lost[0].resumable or not lost[0].tail):
        return None
    return Finding(
        "file-replaced",
        f"{path} no longer holds the {lost[0].lines:,} lines learned from it, so it was read from its start.",
        "If it was rotated, keep the old file beside it, so that its last events are learned too.",
    )
