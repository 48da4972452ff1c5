"""How far each file of a stream has been learned.

A file is known by what it holds, since rotation renames, copies, truncates and compresses files, and systems reuse
both names and inodes.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from worthit.data.files.content import Content, recode, unpacking
from worthit.data.files.decoding import encoding_of
from worthit.errors import InputError
from worthit.online.overlap import LineHashes

SAMPLE_BYTES = 4096
# The latest files keep many hashes of their lines, and all others a few.
LATEST_FILES, MANY_LINES, _FEW_LINES = 8, 8192, 48
_ROTATION_MARK = r"[._-]\d[\d._T:-]*"
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


@dataclass(frozen=True)
class Offset:
    """`offset` bytes, which hold `lines` line endings, are done with. In a binary table, `lines` counts rows."""

    path: str
    # The file, folder or glob through which it was found.
    stream: str
    inode: int
    changed_ns: int
    # Size and time of change when the file was last read to its end.
    finished_at: list[int] | None = None
    offset: int = 0
    lines: int = 0
    # Digests of the first bytes, and of those just before the offset.
    head_size: int = 0
    head: str = ""
    tail: str = ""
    # Whether all that follows the offset is new. It is not in an export that is being written again.
    resumable: bool = False
    # Of the lines below the header. Format version 1 has none.
    hashes: LineHashes = field(default_factory=LineHashes)

    def head_matches(self, file: IO[bytes]) -> bool:
        file.seek(0)
        return digest(file.read(self.head_size)) == self.head

    def tail_matches(self, file: IO[bytes]) -> bool:
        return digest(bytes_before(file, self.offset)) == self.tail

    def is_held_by(self, path: Path, status: os.stat_result) -> bool:
        """Whether the file is the one that the offset was taken in, perhaps grown since."""
        if self.finished_at == signature(status):
            return True
        try:
            with open_bytes(path) as file:
                return self.head_matches(file) and self.tail_matches(file)
        except InputError:
            return False


# By a number that is given to each file, with the one that was last learned from at the end.
Offsets = dict[int, Offset]


def advance(offsets: Offsets, changes: dict[int, Offset | None]) -> None:
    """Replaces offsets, or with None forgets them."""
    for key, offset in changes.items():
        if not offset or (key in offsets and offsets[key].offset != offset.offset):
            offsets.pop(key, None)
        if offset:
            offsets[key] = offset


def to_stored(offsets: Offsets) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    kept = [
        offset.hashes if age <= LATEST_FILES else offset.hashes.thinned(_FEW_LINES)
        for age, offset in zip(range(len(offsets), 0, -1), offsets.values(), strict=True)
    ]
    entries = [
        vars(offset) | {"hashes": len(lines.hashes)}
        for offset, lines in zip(offsets.values(), kept, strict=True)
    ]
    names = ("numbers", "hashes")
    return entries, {
        name: np.concatenate([getattr(each, name) for each in [LineHashes(), *kept]]) for name in names
    }


def from_stored(entries: list[dict[str, Any]], arrays: dict[str, np.ndarray]) -> Offsets:
    offsets, end = {}, 0
    for key, entry in enumerate(entries):
        start, end = end, end + entry.pop("hashes", 0)
        offsets[key] = Offset(**entry)
        if end > start:
            hashes = LineHashes(arrays["numbers"][start:end], arrays["hashes"][start:end])
            offsets[key] = replace(offsets[key], hashes=hashes)
    return offsets


def match(files: dict[Path, os.stat_result], offsets: Offsets) -> dict[Path, int]:
    """The files that have only grown or been renamed, each with the key of its offset."""
    by_inode: dict[object, list[int]] = {}
    by_path: dict[object, list[int]] = {}
    for key, offset in reversed(offsets.items()):
        by_inode.setdefault(offset.inode, []).append(key)
        by_path.setdefault(offset.path, []).append(key)
    found: dict[Path, int] = {}
    taken = set()
    for candidates in (lambda path: by_inode.get(files[path].st_ino), lambda path: by_path.get(str(path))):
        for path in [path for path in files if path not in found]:
            for key in (candidates(path) or [])[:LATEST_FILES]:
                if key not in taken and offsets[key].is_held_by(path, files[path]):
                    found[path] = key
                    taken.add(key)
                    break
    return found


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked, and in UTF-8 if its own line feeds take several bytes."""
    with unpacking(path) as file:
        start = file.read(4)
        if not start.startswith(_WIDE_MARKS):
            file.seek(0)
            yield file
            return
    with Content(path, partial(recode, encoding_of(start))).open() as file:
        yield file


def bytes_before(file: IO[bytes], offset: int) -> bytes:
    file.seek(max(0, offset - SAMPLE_BYTES))
    return file.read(min(offset, SAMPLE_BYTES))


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def signature(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def is_rotation_of(path: Path, original: Path) -> bool:
    """Whether the name is one that rotation gives: events.csv.1, events.csv.2.gz, events-20240131.csv."""
    name, stem, suffix = map(re.escape, (original.name, original.stem, original.suffix))
    pattern = rf"({name}({_ROTATION_MARK}|\.old)?|{stem}{_ROTATION_MARK}{suffix})(\.gz|\.bz2|\.xz)?"
    return path != original and path.parent == original.parent and bool(re.fullmatch(pattern, path.name))


def unrotated(path: Path | str) -> str:
    """The path without what logrotate adds to a name."""
    return re.sub(r"(\.\d+|-\d{8,}|\.old)?(\.gz|\.bz2|\.xz)?$", "", str(path))
