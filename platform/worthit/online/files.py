"""Finds the files of a stream that have changed since the last look."""

import contextlib
import glob
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from worthit import workspace
from worthit.data import find_files
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.online.blocks import ReadState, StreamBlock, blocks_of_pipe
from worthit.online.file_reading import FileReading, is_whole_or_nothing
from worthit.online.offsets import Offset, Offsets, advance, is_rotation_of, match, signature, unrotated
from worthit.online.parsing import Format

# A compressed or binary file that cannot be read is taken to be unfinished if it changed this recently.
_WRITING_SECONDS = 60
_LOOK_SECONDS = 0.5


def is_pipe(stream: str) -> bool:
    return stream == "-" or Path(stream).is_fifo() or Path(stream).is_char_device()


def blocks_of_stream(
    stream: str, labels: str | None, offsets: Offsets, reading: ReadState
) -> Iterator[StreamBlock | None]:
    """None means that nothing more has come for now. Labels come first, or a window could end with its label unread."""
    if is_pipe(stream):
        if labels:
            raise InputError("With a pipe, send the labels through it too, and leave out --labels.")
        yield from blocks_of_pipe(_open_pipe(stream), "standard input" if stream == "-" else stream, reading)
        return
    while True:
        for block in blocks_of_files(labels, offsets, reading) if labels else ():
            yield replace(block, only_labels=True)
        yield from blocks_of_files(stream, offsets, reading)
        if not reading.follow or reading.signals:
            return
        yield None
        time.sleep(_LOOK_SECONDS)


def _open_pipe(stream: str) -> IO[bytes]:
    if stream != "-":
        return Path(stream).open("rb")
    return (
        workspace.take_input() if sys.stdin is sys.__stdin__ else os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    )


def blocks_of_files(stream: str, offsets: Offsets, reading: ReadState) -> Iterator[StreamBlock]:
    """One look at the stream. `offsets` move as it reads, and each block says how."""
    stream = os.path.abspath(os.path.expanduser(stream))  # noqa: PTH100, PTH111 (a link may be moved by rotation)
    own = [offset for offset in offsets.values() if offset.stream == stream]
    files = _listed(stream, known=bool(own))
    keys = match(files, offsets)
    renamed: dict[int, Offset | None] = {
        key: replace(offsets[key], path=str(path), inode=files[path].st_ino)
        for path, key in keys.items()
        if (offsets[key].path, offsets[key].inode) != (str(path), files[path].st_ino)
    }
    if renamed:
        advance(offsets, renamed)
        yield StreamBlock(stream, Format(reading.options), b"", offsets=renamed)
    if own and not Path(stream).is_dir() and (glob.escape(stream) == stream or Path(stream).exists()):
        files = _without_strangers(
            files, {path: offsets[key] for path, key in keys.items()}, Path(stream), own
        )
    for done, (path, status) in enumerate(files.items()):
        known = offsets.get(keys.get(path, -1))
        if known and known.finished_at == signature(status) and known.hashes.count:
            continue
        try:
            file = FileReading(path, status, stream, offsets, keys.get(path), reading)
            for block in file.blocks():
                reading.share_read = (done + min(1, file.reached.offset / status.st_size)) / len(files)
                advance(offsets, block.offsets)
                yield block
                if reading.signals:
                    return
        except InputError as error:
            being_written = time.time() - status.st_mtime < _WRITING_SECONDS and is_whole_or_nothing(path)
            if path.exists() and not (being_written and path != Path(stream)):
                raise
            message = f"{path} was left for the next call, since it seems to be changing: {error}"
            reading.findings["unfinished-file", str(path)] = Finding("unfinished-file", message)


def _listed(stream: str, known: bool) -> dict[Path, os.stat_result]:
    """The files, oldest events first: by name, but each file's rotations come before it."""
    path = Path(stream)
    if path.is_dir() or (not path.exists() and glob.escape(stream) != stream):
        paths = []
        # A folder that grows may still be empty.
        with contextlib.suppress(InputError) if known or path.is_dir() else contextlib.nullcontext():
            paths = find_files(stream)
        family = unrotated
    else:
        beside = path.parent.iterdir() if known and path.parent.is_dir() else ()
        paths = [other for other in beside if is_rotation_of(other, path)]
        paths += find_files(stream) if path.exists() or not paths else []
        family = lambda _: stream  # type: ignore[assignment] # noqa: E731
    files = {}
    for file in paths:
        with contextlib.suppress(FileNotFoundError):
            files[file] = file.stat()
    places = {name: place for place, name in enumerate(dict.fromkeys(map(family, files)))}

    def age(file: Path) -> tuple[int, bool, int]:
        return places[family(file)], str(file) == family(file), files[file].st_mtime_ns

    return {file: files[file] for file in sorted(files, key=age) if files[file].st_size}


def _without_strangers(
    files: dict[Path, os.stat_result], matched: dict[Path, Offset], path: Path, own: list[Offset]
) -> dict[Path, os.stat_result]:
    """Of the files beside a stream's own, keeps those that it was rotated into since the last look."""
    last_look = max(offset.changed_ns for offset in own)
    was_rotated = path not in matched

    def belongs(file: Path) -> bool:
        if file in matched:
            return matched[file].stream == str(path)
        return was_rotated and files[file].st_mtime_ns >= last_look

    return {file: status for file, status in files.items() if file == path or belongs(file)}
