"""JSON objects as rows. Keys are columns, and nested objects become `a.b` columns."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from worthit import InputError
from worthit.data import (
    MAX_DOCUMENT_BYTES,
    Block,
    Heading,
    Loaded,
    Malformed,
    ReadOptions,
    count_byte,
    load_frame,
    past_limit,
    plain,
    plain_lines,
    stacked,
    unpacking,
)

_FEW_LINES = 200


@dataclass(frozen=True)
class JsonLinesLayout:
    """A block has the keys that its own lines have, which may be more or fewer than the heading's."""

    heading: Heading
    skip: ClassVar[int] = 0

    def complete(self, data: bytes) -> int:
        return len(data)

    def parse(self, data: bytes, first_line: int, numbers: Sequence[str] = ()) -> Block:
        count = count_byte(data, b"\n")
        if data.startswith(b"{") and data.count(b"\n{") == count - 1:
            try:
                frame = plain(pl.read_ndjson(data, infer_schema_length=None))
                if frame.height == count:
                    return Block(frame, range(first_line, first_line + count))
            except pl.exceptions.PolarsError:
                pass
        if count <= _FEW_LINES:
            return _line_by_line(data, first_line)
        # Halving keeps all but the neighbours of a bad line on the quick way.
        middle = data.find(b"\n", len(data) // 2, -1) + 1 or data.rfind(b"\n", 0, -1) + 1
        first, second = (
            self.parse(data[:middle], first_line),
            self.parse(data[middle:], first_line + data.count(b"\n", 0, middle)),
        )
        lines = np.concatenate([first.line_array(), second.line_array()])
        return Block(stacked([first.frame, second.frame]), lines, first.malformed + second.malformed)


def sniff_layout(head: str) -> JsonLinesLayout:
    block = JsonLinesLayout(Heading(())).parse(head.encode(), 1)
    if not block.frame.width:
        fault = f" Line {block.malformed[0].line}: {block.malformed[0].reason}." if block.malformed else ""
        raise InputError(f"The file has no JSON object with a key.{fault}")
    return JsonLinesLayout(Heading(tuple(block.frame.columns)))


def load_document(path: Path, options: ReadOptions) -> Loaded:
    with unpacking(path) as stream:
        data = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise past_limit("The document", len(data), MAX_DOCUMENT_BYTES, "bytes", "Save it as JSON Lines.")
    try:
        values = list(_values(plain_lines(data, options.encoding).decode()))
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not JSON: {error}.") from error
    rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError('The JSON must be a list of objects, such as [{"age": 31}, {"age": 45}].')
    return load_frame([dict(_flat(row)) for row in rows])


def _values(text: str) -> Iterator[Any]:
    decoder, filled, position = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := filled.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        yield value


def _line_by_line(data: bytes, first_line: int) -> Block:
    rows, lines, malformed = [], [], []
    for line, text in enumerate(data.decode().split("\n"), first_line):
        if not text.strip() or text.startswith(("```", "//", "#")):
            continue
        try:
            row = json.loads(text)
            if not isinstance(row, dict):
                raise ValueError("it is some other value")
            rows.append(dict(_flat(row)))
            lines.append(line)
        except (ValueError, RecursionError) as error:
            malformed.append(
                Malformed(line, f"it is not a JSON object ({getattr(error, 'msg', error)})", text)
            )
    frame = load_frame(rows).block.frame
    return Block(frame, np.array(lines if frame.width else [], np.int64), tuple(malformed))


def _flat(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
