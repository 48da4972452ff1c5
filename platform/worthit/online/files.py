"""Finds what is new in a file, folder or glob."""

import contextlib
import glob
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from worthit.data import open_table
from worthit.data.files.content import unpacked_name
from worthit.data.files.decoding import count_lines
from worthit.data.files.locating import find_files, reader_for
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.online.parsing import Format
from worthit.online.pieces import (
    HEAD_BYTES,
    PIECE_BYTES,
    Cutter,
    Piece,
    Reading,
    size_of_lines,
    whole_lines,
)
from worthit.online.positions import (
    SAMPLE_BYTES,
    Position,
    digest,
    head_matches,
    is_rotation_of,
    match,
    open_bytes,
    signature,
    tail_matches,
    unrotated,
)

# A compressed or binary file that cannot be read is taken to be unfinished if it changed this recently.
_WRITING_SECONDS = 60


def pieces_of_files(stream: str, positions: list[Position], reading: Reading) -> Iterator[Piece]:
    """One look at the stream. A new file's position is appended to `positions`, and moves as pieces are learned."""
    stream = os.path.abspath(os.path.expanduser(stream))  # noqa: PTH100, PTH111 (a link may be moved by rotation)
    own = [position for position in positions if position.stream == stream]
    files = _listed(stream, known=bool(own))
    matched = match(files, positions)
    if not Path(stream).is_dir():
        matched = _without_strangers(matched, files, Path(stream), own)
    _note_replaced(matched, positions, reading)
    for path, position in matched.items():
        status = files[path]
        if position is None:
            position = Position(str(path), stream, status.st_ino, status.st_mtime_ns)
        position.path, position.inode = str(path), status.st_ino
        if position.finished_at == signature(status):
            continue
        try:
            for piece in _pieces_of_file(path, status, position, reading):
                if not position.offset and not any(position is other for other in positions):
                    positions.append(position)
                yield piece
                if reading.stopped():
                    return
        except InputError as error:
            being_written = time.time() - status.st_mtime < _WRITING_SECONDS and _is_whole_or_nothing(path)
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
    matched: dict[Path, Position | None], files: dict[Path, os.stat_result], path: Path, own: list[Position]
) -> dict[Path, Position | None]:
    """Of the files beside a stream's own, keeps those that it was rotated into since the last look."""
    if not own or (glob.escape(str(path)) != str(path) and not path.exists()):
        return matched
    last_look = max(position.changed_ns for position in own)
    was_rotated = matched.get(path) is None
    return {
        file: position
        for file, position in matched.items()
        if file == path
        or (
            position.stream == str(path) if position else was_rotated and files[file].st_mtime_ns >= last_look
        )
    }


def _note_replaced(matched: dict[Path, Position | None], positions: list[Position], reading: Reading) -> None:
    found = {id(position) for position in matched.values()}
    lost = {position.path: position for position in positions if id(position) not in found}
    for path in [str(path) for path, position in matched.items() if position is None and str(path) in lost]:
        reading.findings["file-replaced", path] = Finding(
            "file-replaced",
            f"{path} no longer holds the {lost[path].lines:,} lines learned from it, so it was read from its start.",
            "If it was rotated, keep the old file beside it, so that its last events are learned too.",
        )


def _is_whole_or_nothing(path: Path) -> bool:
    return unpacked_name(path.name) != path.name.casefold() or path.suffix in (".parquet", ".xlsx", ".json")


def _pieces_of_file(
    path: Path, status: os.stat_result, position: Position, reading: Reading
) -> Iterator[Piece]:
    with open_bytes(path) as file:
        if path.stat().st_ino != status.st_ino:
            return  # Rotated just now: the next look finds both files.
        head = file.read(HEAD_BYTES)
        while (
            (count_lines(head) < 2 or not head.strip())
            and (more := file.read(len(head)))
            and len(head) < 2**25
        ):
            head += more
        if not head.strip():
            return
        reached = replace(position, changed_ns=status.st_mtime_ns, finished_at=None)
        if hasattr(reader_for(str(path), head, reading.options), "layout"):
            yield from _pieces_of_text(file, head, status, position, reached, reading)
        else:
            yield from _pieces_of_table(head, status, position, reached, reading)


def _pieces_of_text(
    file: IO[bytes],
    head: bytes,
    status: os.stat_result,
    position: Position,
    reached: Position,
    reading: Reading,
) -> Iterator[Piece]:
    name = position.path
    closed = reading.finished or _is_whole_or_nothing(Path(name))
    lines = head if closed and len(head) < HEAD_BYTES else head[: whole_lines(head)]
    if not lines.strip() and not head.lstrip().startswith(b"{"):
        return
    format = reading.format_of(name, lines if lines.strip() else head)
    if not position.offset:
        reached.offset, reached.lines = size_of_lines(lines, format.skip), format.skip
    elif not tail_matches(file, position):
        if not head_matches(file, position) or not (offset := _after_lines(file, position.lines)):
            return
        reached.offset = offset
        message = f"{name} was edited above line {position.lines + 1:,}, and learning went on from that line."
        reading.findings["file-edited", name] = Finding("file-edited", message, "Only append to a stream.")
    file.seek(max(0, reached.offset - SAMPLE_BYTES))
    tail = file.read(min(reached.offset, SAMPLE_BYTES))
    cutter, at_end = Cutter(name, format, reached.lines), False
    head_limit = min(len(head), size_of_lines(head, max(1, format.skip)) + SAMPLE_BYTES)
    while not at_end:
        arrived = file.read(PIECE_BYTES)
        at_end = len(arrived) < PIECE_BYTES
        data, first_line = cutter.cut(arrived, at_end, closed)
        tail = (tail + data[-SAMPLE_BYTES:])[-SAMPLE_BYTES:]
        offset = reached.offset + len(data)
        reached = replace(reached, offset=offset, lines=cutter.lines, tail=digest(tail))
        reached.head_size = min(offset, head_limit)
        reached.head = digest(head[: reached.head_size])
        if at_end and not cutter.held.strip():
            reached.finished_at = signature(status)
        if data or (at_end and position.offset):
            yield Piece(name, format, data, first_line, position, reached)
    reading.findings.pop(("unfinished-line", name), None)
    if cutter.held.strip():
        reading.findings["unfinished-line", name] = Finding(
            "unfinished-line",
            f"Line {cutter.lines + 1:,} of {name} has no ending yet. It will be learned when it has one.",
            "If nothing more will be written, run again with --finished.",
        )


def _after_lines(file: IO[bytes], count: int) -> int | None:
    file.seek(0)
    while data := file.read(PIECE_BYTES) + file.readline(PIECE_BYTES):
        if count <= (here := count_lines(data)):
            return file.tell() - len(data) + size_of_lines(data, count)
        count -= here
    return None


def _pieces_of_table(
    head: bytes, status: os.stat_result, position: Position, reached: Position, reading: Reading
) -> Iterator[Piece]:
    """A file that is not lines of text is written whole. Only its rows can be counted."""
    table = open_table(position.path, reading.options, reading.columns or [reading.target])
    format, done, rows = Format(reading.options, table.heading), position.lines, 0
    reached = replace(reached, offset=len(head), head_size=len(head), head=digest(head))
    for block in table.blocks():
        block = block.strict()
        rows += block.frame.height
        if rows > done:
            if (old := done - rows + block.frame.height) > 0:
                block = replace(block, frame=block.frame[old:], lines=block.lines[old:], malformed=())
            reached = replace(reached, lines=rows)
            yield Piece(position.path, format, block, 0, position, reached)
    if rows:
        yield Piece(position.path, format, b"", 0, position, replace(reached, finished_at=signature(status)))
