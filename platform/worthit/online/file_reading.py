"""Reads the new events of one file: from its offset if it has only grown, or else all that was not learned before."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from worthit.data import Block, as_text, open_table
from worthit.data.files.content import unpacked_name
from worthit.data.files.decoding import count_lines
from worthit.data.files.locating import reader_for
from worthit.data.files.subtotals import SUM_WORDS
from worthit.data.hashing import hash_texts
from worthit.findings import Finding
from worthit.online.blocks import (
    BLOCK_BYTES,
    HEAD_BYTES,
    Cutter,
    ReadState,
    StreamBlock,
    size_of_lines,
    whole_lines,
)
from worthit.online.offsets import (
    LATEST_FILES,
    MANY_LINES,
    SAMPLE_BYTES,
    Offset,
    Offsets,
    bytes_before,
    digest,
    open_bytes,
    signature,
)
from worthit.online.overlap import hash_lines
from worthit.online.parsing import Format
from worthit.online.repeats import Repeats, find_repeats

# How far above a row of totals its terms are looked for.
_SUMMED_BYTES = 2**23


def is_whole_or_nothing(path: Path) -> bool:
    return unpacked_name(path.name) != path.name.casefold() or path.suffix in (".parquet", ".xlsx", ".json")


class FileReading:
    """`key` is that of the offset which the file still holds, if there is one."""

    def __init__(
        self,
        path: Path,
        status: os.stat_result,
        stream: str,
        offsets: Offsets,
        key: int | None,
        reading: ReadState,
    ) -> None:
        self.path, self.status, self.offsets, self.reading = path, status, offsets, reading
        self.resuming = key in offsets and offsets[key].resumable
        self.key = key if key is not None and self.resuming else max(offsets, default=0) + 1
        start = offsets[self.key] if self.resuming else Offset(str(path), stream, status.st_ino, 0)
        self.reached = replace(start, changed_ns=status.st_mtime_ns, finished_at=None)
        self.repeats = Repeats()

    def blocks(self) -> Iterator[StreamBlock]:
        with open_bytes(self.path) as file:
            if self.path.stat().st_ino != self.status.st_ino:
                return  # Rotated just now: the next look finds both files.
            head = file.read(HEAD_BYTES)
            while (
                (count_lines(head) < 2 or not head.strip())
                and (more := file.read(len(head)))
                and len(head) < 2**25
            ):
                head += more
            if head.strip():
                is_text = hasattr(reader_for(str(self.path), head, self.reading.options), "layout")
                yield from self._of_text(file, head) if is_text else self._of_table(file)

    def _of_text(self, file: IO[bytes], head: bytes) -> Iterator[StreamBlock]:
        name = str(self.path)
        closed = self.reading.finished or is_whole_or_nothing(self.path)
        lines = head if closed and len(head) < HEAD_BYTES else head[: whole_lines(head)]
        if not lines.strip() and not head.lstrip().startswith(b"{"):
            return
        format = self.reading.format_of(name, lines if lines.strip() else head)
        top, end = size_of_lines(lines, format.skip), None
        if not self.resuming:
            self.reached = replace(self.reached, offset=top, lines=format.skip)
            if self.offsets:
                cuts = self._cuts(file, Cutter(name, format, format.skip), closed, None)
                hashes = np.concatenate([hash_lines(data) for data, _, _ in cuts])
                # What is written from now on has not been compared, and waits for the next look.
                end = file.tell()
                self._compare(file, hashes, end - top, format.skip)
        tail, cutter = bytes_before(file, self.reached.offset), Cutter(name, format, self.reached.lines)
        head_limit = min(len(head), size_of_lines(head, max(1, format.skip)) + SAMPLE_BYTES)
        for data, first_line, at_end in self._cuts(file, cutter, closed, end):
            # The ending of a line that was learned without one is no line.
            ends_a_line = tail and not tail.endswith((b"\n", b"\r")) and data.startswith((b"\n", b"\r"))
            hashes = hash_lines(data)[1 if ends_a_line else 0 :]
            tail = (tail + data[-SAMPLE_BYTES:])[-SAMPLE_BYTES:]
            offset = self.reached.offset + len(data)
            head_size = min(offset, head_limit)
            self.reached = replace(self.reached, offset=offset, lines=cutter.lines, tail=digest(tail))
            self.reached = replace(self.reached, head_size=head_size, head=digest(head[:head_size]))
            context = self._context(file, data, top) if at_end and format.layout else None
            if (old := self._repeated(len(hashes))).any():
                # Blank lines keep the numbers of the others.
                each = zip(data.splitlines(keepends=True), old, strict=False)
                data = b"" if old.all() else b"".join(b"\n" if is_old else line for line, is_old in each)
            if changes := self._advance(hashes, at_end, finished=not cutter.held.strip()):
                yield StreamBlock(name, format, data, first_line, changes, context)
        self.reading.findings.pop(("unfinished-line", name), None)
        if cutter.held.strip():
            self.reading.findings["unfinished-line", name] = Finding(
                "unfinished-line",
                f"Line {cutter.lines + 1:,} of {name} has no ending yet. It will be learned when it has one.",
                "If nothing more will be written, run again with --finished.",
            )

    def _cuts(
        self, file: IO[bytes], cutter: Cutter, closed: bool, end: int | None
    ) -> Iterator[tuple[bytes, int, bool]]:
        """Whole events from the offset on, the number of their first line, and whether they are the last."""
        file.seek(self.reached.offset)
        at_end = False
        while not at_end:
            arrived = file.read(BLOCK_BYTES if end is None else min(BLOCK_BYTES, end - file.tell()))
            at_end = len(arrived) < BLOCK_BYTES
            yield *cutter.cut(arrived, at_end, closed), at_end

    def _context(self, file: IO[bytes], data: bytes, top: int) -> tuple[bytes, int] | None:
        if not re.search(SUM_WORDS, data[-HEAD_BYTES:].decode(errors="replace").lower()):
            return None
        file.seek(start := max(top, self.reached.offset - _SUMMED_BYTES))
        lines = file.read(self.reached.offset - start)
        lines = lines if start == top else lines[size_of_lines(lines, 1) :]
        return lines, self.reached.lines - count_lines(lines) + 1

    def _of_table(self, file: IO[bytes]) -> Iterator[StreamBlock]:
        """A file that is not lines of text is written whole, so it has no offset to go on from."""
        name, options = str(self.path), self.reading.options
        table = open_table(name, options, self.reading.columns or [self.reading.target])
        if self.offsets:
            rows = [_hash_rows(block.strict()) for block in table.blocks()]
            hashes = np.concatenate([np.empty(0, np.uint64), *(hashes for hashes, _ in rows)])
            self._compare(file, hashes, sum(size for _, size in rows), None)
        format = Format(options, table.heading)
        for block in map(Block.strict, table.blocks()):
            hashes, old = _hash_rows(block)[0], self._repeated(block.frame.height)
            rows_done = self.reached.lines + len(hashes)
            self.reached = replace(self.reached, offset=rows_done, lines=rows_done)
            new = replace(block.filter(~old), malformed=()) if old.any() else block
            yield StreamBlock(name, format, new, offsets=self._advance(hashes, at_end=False))
        yield StreamBlock(name, format, b"", offsets=self._advance(np.empty(0, np.uint64), at_end=True))

    def _compare(self, file: IO[bytes], hashes: np.ndarray, size: int, header_lines: int | None) -> None:
        self.repeats = find_repeats(self.path, file, hashes, size, header_lines, self.offsets)
        if finding := self.repeats.finding:
            self.reading.findings[finding.code, str(self.path)] = finding

    def _repeated(self, count: int) -> np.ndarray:
        """Which of the next lines were learned before."""
        old = np.zeros(count, bool)
        known = self.repeats.lines[self.reached.hashes.count :][:count]
        old[: len(known)] = known
        return old

    def _advance(self, hashes: np.ndarray, at_end: bool, finished: bool = True) -> dict[int, Offset | None]:
        """The changes to the offsets, once these lines are learned too."""
        lines = self.reached.hashes.extended(hashes).thinned(MANY_LINES)
        if not lines.count:
            return {}
        self.reached = replace(
            self.reached,
            hashes=lines,
            resumable=lines.count >= self.repeats.new_from,
            finished_at=signature(self.status) if at_end and finished else None,
        )
        changes: dict[int, Offset | None] = {}
        if not self.resuming:
            versions = [
                key for key, old in self.offsets.items() if old.path == str(self.path) and key != self.key
            ]
            # What follows the offset of an earlier version, or of the original of a copy, may be learned here.
            changes |= {
                key: replace(self.offsets[key], resumable=False)
                for key in {*versions, *self.repeats.contained}
            }
            if at_end:
                changes |= dict.fromkeys(
                    {*versions[:-LATEST_FILES], *(set(versions) & self.repeats.contained)}
                )
        return changes | {self.key: self.reached}


def _hash_rows(block: Block) -> tuple[np.ndarray, int]:
    """A hash of each row's text, and the size of it all."""
    cells = [series for series in block.frame if not series.dtype.is_nested()]
    texts = pl.DataFrame([series if series.dtype == pl.String else as_text(series) for series in cells])
    rows = texts.select(pl.concat_str(pl.all().fill_null(""), separator=",")).to_series()
    return hash_texts(rows), int(rows.str.len_bytes().sum())
