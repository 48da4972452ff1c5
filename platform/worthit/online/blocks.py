"""Cuts the bytes of a file or pipe into blocks of whole events, as they arrive."""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import IO

from worthit.data import Block, ReadOptions, sniff
from worthit.data.files.decoding import count_lines
from worthit.data.files.limits import MAX_LINE_BYTES, past_limit
from worthit.data.files.locating import reader_for
from worthit.data.files.names import match_columns
from worthit.findings import Finding
from worthit.online.offsets import Offset
from worthit.online.parsing import Format
from worthit.online.written_numbers import DecimalMarks

BLOCK_BYTES = 2**23
HEAD_BYTES = 2**16
_PATIENCE_SECONDS = 0.25


@dataclass(frozen=True)
class StreamBlock:
    """Whole events. The changes in `offsets` take effect once they are learned."""

    source: str
    format: Format
    content: bytes | Block
    first_line: int = 0
    offsets: dict[int, Offset | None] = field(default_factory=dict)
    # The same lines and those above, with the number of the first, if a row of totals may sum earlier events.
    context: tuple[bytes, int] | None = None
    only_labels: bool = False


@dataclass
class ReadState:
    """What is asked of every source, and what they noticed. `columns` is the model's header, once it has one."""

    target: str
    options: ReadOptions
    finished: bool
    follow: bool = False
    columns: Sequence[str] = ()
    # Any of them stops the reading after the next block.
    signals: list[int] = field(default_factory=list)
    share_read: float = 0.0
    findings: dict[tuple[str, str], Finding] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Files in such encodings are known by their byte-order mark, and arrive as UTF-8.
        if self.options.encoding and len("\n".encode(self.options.encoding)) > 1:
            self.options = replace(self.options, encoding=None)

    def format_of(self, name: str, head: bytes) -> Format:
        """From the first whole lines."""
        if reader_for(name, head, self.options).name == "jsonl":
            return Format(self.options)
        layout = sniff(head, name, self.options, self.columns or [self.target])
        heading = layout.heading
        if self.columns and heading.has_header and not match_columns(heading.columns, self.columns):
            # The stream goes on without its header, and its first event was taken for one.
            layout = sniff(head, name, replace(self.options, header=False))
        self.findings |= {(finding.code, ""): finding for finding in layout.heading.findings}
        return Format(self.options, layout.heading, layout)

    def settle_decimal_mark(self, block: StreamBlock, marks: DecimalMarks) -> bytes | Block:
        """Returns the block's content, as a table if it had to be parsed whole."""
        format, content = block.format, block.content
        if format.heading and self.options.decimal:
            marks[format.heading.separator] = self.options.decimal
        if not format.heading or format.heading.separator in marks:
            return content
        if not (isinstance(content, bytes) and format.is_plain(content)):
            content = table = format.block_of(content, block.first_line)
        elif (first := content.find(b".")) >= 0:
            table = format.block_of(content[content.rfind(b"\n", 0, first) + 1 :][:HEAD_BYTES], 1)
        else:
            return content
        if guess := marks.settle(table.frame, format.heading, block.source):
            self.findings[guess.code, ""] = guess
        return content


class Cutter:
    """Holds what has arrived, and gives it out up to the end of the last whole event."""

    def __init__(self, name: str, format: Format, lines: int) -> None:
        self.name, self.format = name, format
        self.lines = lines
        self.held = b""

    def cut(self, arrived: bytes, at_end: bool, closed: bool) -> tuple[bytes, int]:
        """Whole events, and the number of their first line. Nothing can be added to a `closed` source."""
        data = self.held + arrived
        lines = data if at_end and closed else data[: whole_lines(data, at_end)]
        end = len(lines) if at_end and closed else self.format.complete(lines)
        if at_end and self.format.shows_whole(data[end:]):
            end = len(data)
        data, self.held = lines if end == len(lines) else data[:end], data[end:]
        if len(self.held) > MAX_LINE_BYTES:
            subject = f"Line {self.lines + count_lines(data) + 1:,} of {self.name}"
            raise past_limit(subject, len(self.held), MAX_LINE_BYTES, "bytes", "Take it out of the stream.")
        first_line = self.lines + 1
        self.lines += count_lines(data)
        return data, first_line


def whole_lines(data: bytes, at_end: bool = True) -> int:
    """Where the last line ending stops. A carriage return in the last place may be half of one."""
    return (
        data.rfind(b"\n") + 1
        or data.rfind(b"\r", 0, len(data) if at_end and data.count(b"\r") > 1 else -1) + 1
    )


def size_of_lines(data: bytes, count: int) -> int:
    return sum(map(len, data.splitlines(keepends=True)[:count]))


def blocks_of_pipe(pipe: IO[bytes], name: str, reading: ReadState) -> Iterator[StreamBlock | None]:
    """Yields None whenever the pipe falls silent. A pipe has no offset: all that comes through it is new."""
    cutter, head, closed, arrivals = None, b"", False, _arrivals(pipe)
    while not closed and not reading.signals:
        arrived, closed = next(arrivals)
        if cutter is None:
            head += arrived
            lines = head if closed else head[: whole_lines(head, at_end=False)]
            if not lines.strip() or (count_lines(lines) < 2 and not closed and not lines.startswith(b"{")):
                if len(head) > MAX_LINE_BYTES:
                    raise past_limit(
                        f"Line 1 of {name}", len(head), MAX_LINE_BYTES, "bytes", "Check the input."
                    )
                continue
            format = reading.format_of(name, lines)
            cutter, arrived = Cutter(name, format, format.skip), head[size_of_lines(lines, format.skip) :]
        data, first_line = cutter.cut(arrived, closed, closed)
        if data:
            yield StreamBlock(name, cutter.format, data, first_line)
        if len(arrived) < BLOCK_BYTES:
            yield None


def _arrivals(pipe: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """What arrives within each moment, and whether the pipe was closed. A thread can wait for it on any system."""
    parts: queue.Queue[bytes | OSError] = queue.Queue(BLOCK_BYTES // HEAD_BYTES)

    def read() -> None:
        try:
            # Only this thread may close it: another would wait for the read, or free its number for reuse.
            with pipe:
                while part := os.read(pipe.fileno(), HEAD_BYTES):
                    parts.put(part)
            parts.put(b"")
        except OSError as error:
            parts.put(error)

    threading.Thread(target=read, name="worthit-pipe", daemon=True).start()
    while True:
        arrived, part, deadline = bytearray(), None, time.monotonic() + _PATIENCE_SECONDS
        with contextlib.suppress(queue.Empty):
            while len(arrived) < BLOCK_BYTES and part != b"":
                if isinstance(part := parts.get(timeout=max(0, deadline - time.monotonic())), OSError):
                    raise part
                arrived += part
        yield bytes(arrived), part == b""
