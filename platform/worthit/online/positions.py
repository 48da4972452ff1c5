"""How far each file of a stream has been learned.

A file is known by what it holds, since rotation renames, copies, truncates and compresses files, and systems reuse
both names and inodes. A position keeps a hash of the file's first bytes and one of the bytes just before it.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from worthit.data.files.content import Content, recode, unpacking
from worthit.data.files.decoding import encoding_of
from worthit.errors import InputError

SAMPLE_BYTES = 4096
# Two files that agree on fewer bytes may do so by chance.
_TELLING_BYTES = 512
_ROTATION_MARK = r"[._-]\d[\d._T:-]*"
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


@dataclass
class Position:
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
    head_size: int = 0
    head: str = ""
    tail: str = ""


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


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def signature(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def is_rotation_of(path: Path, original: Path) -> bool:
    """Whether the name is one that rotation gives: events.csv.1, events.csv.2.gz, events-20240131.csv."""
    name, stem, suffix = map(re.escape, (original.name, original.stem, original.suffix))
    pattern = rf"({name}({_ROTATION_MARK}|\.old)?|{stem}{_ROTATION_MARK}{suffix})(\.gz|\.bz2|\.xz)?"
    return path != original and path.parent == original.parent and bool(re.fullmatch(pattern, path.name))


def unrotated(path: Path) -> str:
    """The path without what logrotate adds to a name."""
    return re.sub(r"(\.\d+|-\d{8,}|\.old)?(\.gz|\.bz2|\.xz)?$", "", str(path))


def tail_matches(file: IO[bytes], position: Position) -> bool:
    start = max(0, position.offset - SAMPLE_BYTES)
    file.seek(start)
    return digest(file.read(position.offset - start)) == position.tail


def head_matches(file: IO[bytes], position: Position) -> bool:
    file.seek(0)
    return digest(file.read(position.head_size)) == position.head


def holds(path: Path, position: Position) -> bool:
    """Whether the file is the one that the position was taken in, perhaps grown or edited since."""
    try:
        with open_bytes(path) as file:
            return head_matches(file, position) or tail_matches(file, position)
    except InputError:
        return False


def match(files: dict[Path, os.stat_result], positions: list[Position]) -> dict[Path, Position | None]:
    """Gives each file the position taken in it, if any. Copies that a rotation is still making are left out."""
    found: dict[Path, Position] = {}
    free = {id(position): position for position in positions}
    for own, of_file in (
        (lambda position: position.inode, lambda path: files[path].st_ino),
        (lambda position: position.path, str),
    ):
        candidates: dict[object, list[Position]] = {}
        for position in reversed(free.values()):
            candidates.setdefault(own(position), []).append(position)
        for path in [path for path in files if path not in found]:
            for position in candidates.get(of_file(path), ()):
                untouched = position.path == str(path) and position.finished_at == signature(files[path])
                if id(position) in free and (untouched or holds(path, position)):
                    found[path] = free.pop(id(position))
                    break
    by_head: dict[int, dict[str, list[Position]]] = {}
    for position in reversed(positions):
        by_head.setdefault(position.head_size, {}).setdefault(position.head, []).append(position)
    matched: dict[Path, Position | None] = {}
    for path in files:
        if path in found:
            matched[path] = found[path]
            continue
        alike = _alike(path, by_head)
        moved = next(
            (position for position in alike if id(position) in free and _moved(position, path)), None
        )
        if moved or not any(_is_unfinished_copy(path, position) for position in alike):
            matched[path] = free.pop(id(moved)) if moved else None
    return matched


def _alike(path: Path, by_head: dict[int, dict[str, list[Position]]]) -> list[Position]:
    """The positions whose files began as this one does."""
    try:
        with open_bytes(path) as file:
            head = file.read(max(by_head, default=0))
    except InputError:
        return []
    return [position for size, heads in by_head.items() for position in heads.get(digest(head[:size]), ())]


def _moved(position: Position, path: Path) -> bool:
    original = Path(position.path)
    telling = position.head_size >= _TELLING_BYTES or _same_family(path, original)
    return telling and not holds(original, position)


def _same_family(path: Path, other: Path) -> bool:
    return unrotated(path) == unrotated(other) or is_rotation_of(path, other)


def _is_unfinished_copy(path: Path, position: Position) -> bool:
    """Rotation has copied or compressed a file, and has yet to truncate or delete it."""
    return position.head_size >= _TELLING_BYTES and _same_family(path, Path(position.path))
