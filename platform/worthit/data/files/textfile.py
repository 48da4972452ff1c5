"""A text file as partitions of whole rows, for any `Layout`."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, ClassVar, NamedTuple

from worthit.data.files.content import Content, recode
from worthit.data.files.contracts import Block, Heading, Layout, LineReader, Wanted
from worthit.data.files.decoding import count_lines, encoding_findings, encoding_of, plain_lines
from worthit.data.files.fingerprints import changed_error
from worthit.data.files.limits import MAX_LINE_BYTES, past_limit
from worthit.data.files.options import ReadOptions

PARTITION_BYTES = 2**22
_BYTES_PER_COLUMN = 2**14
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")


class _Span(NamedTuple):
    start: int
    size: int
    first_line: int
    lines: int
    # Of its last bytes: enough to notice that the file was rewritten, which moves them.
    checksum: int


@dataclass(frozen=True)
class TextFile:
    """Partitions of about 4 MB, or more if it is wide. Rows that are appended after it was opened are not seen."""

    content: Content
    layout: Layout
    heading: Heading
    spans: tuple[_Span, ...]
    # That of `content`; None if it is ASCII throughout.
    encoding: str | None
    columnar: ClassVar[bool] = False

    @classmethod
    def open(
        cls, path: Path, head: bytes, reader: LineReader, options: ReadOptions, expect: Sequence[str]
    ) -> "TextFile":
        # Lines can be cut without decoding them, unless a line feed takes several bytes, some of them zero.
        wide = encoding_of(head) if b"\0" in head else ""
        recoded = options.encoding or (wide if wide.startswith(("utf-16", "utf-32")) else None)
        content = Content(path, partial(recode, recoded) if recoded else None)
        with content.open() as file:
            start = _whole_lines(file, PARTITION_BYTES, 1)
            encoding = "utf-8" if recoded else None if start.isascii() else encoding_of(start)
            layout = reader.layout(plain_lines(start, encoding).decode(), options, expect)
            end = file.seek(0, os.SEEK_END)
            file.seek(sum(len(line[0]) for line in islice(_LINE.finditer(start), layout.skip)))
            # Each column of each partition has a fixed cost, but the memory allowed must hold a few partitions.
            size = max(PARTITION_BYTES, _BYTES_PER_COLUMN * len(layout.heading.columns))
            size = max(2**10, min(size, int(options.memory_mb * 2**16)))
            spans, line = [], layout.skip + 1
            # A short remainder joins the partition before it.
            while data := _whole_rows(
                file, layout, size * (2 if end - file.tell() < 1.25 * size else 1), line
            ):
                if encoding is None and not data.isascii():
                    encoding, start = encoding_of(data), data
                lines = count_lines(data) + (data[-1] not in b"\r\n")
                spans.append(_Span(file.tell() - len(data), len(data), line, lines, _checksum(data)))
                line += lines
        findings = (*encoding_findings(path.name, encoding, start), *layout.heading.findings)
        return cls(content, layout, replace(layout.heading, findings=findings), tuple(spans), encoding)

    @property
    def sizes(self) -> Sequence[int]:
        return [span.lines for span in self.spans]

    def read(self, piece: int, wanted: Wanted) -> Block:
        span = self.spans[piece]
        data = self.content.read(span.start, span.size)
        if _checksum(data) != span.checksum:
            raise changed_error(self.content.path)
        if wanted.rows and wanted.rows.stop < span.lines:
            # Only the first rows are wanted, for a sample.
            first = data[: data.rfind(b"\n", 0, span.size * wanted.rows.stop // span.lines) + 1]
            data = first[: self.layout.complete(first)] or data
        return self.layout.parse(plain_lines(data, self.encoding), span.first_line, wanted.numbers)


def _whole_rows(file: IO[bytes], layout: Layout, size: int, line: int) -> bytes:
    start = file.tell()
    data = _whole_lines(file, size, line)
    while data and not (complete := layout.complete(data)):
        more = _whole_lines(file, len(data), line) if len(data) < MAX_LINE_BYTES else b""
        if not more:
            return data
        data += more
    if data and complete < len(data) and file.read(1):
        data = data[:complete]
    file.seek(start + len(data))
    return data


def _whole_lines(file: IO[bytes], size: int, line: int) -> bytes:
    """About `size` bytes, up to a line end or the end of the file."""
    start = file.tell()
    while len(data := file.read(size)) == size:
        # A carriage return in the last place may be half of a line end.
        if end := data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1:
            file.seek(start + end)
            return data[:end]
        if size > MAX_LINE_BYTES:
            raise past_limit(f"Line {line:,}", size, MAX_LINE_BYTES, "bytes", "Check that it is a table.")
        file.seek(start)
        size = min(2 * size, MAX_LINE_BYTES + 1)
    return data


def _checksum(data: bytes) -> int:
    return zlib.crc32(data[-4096:])
