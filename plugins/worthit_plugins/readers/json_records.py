"""JSON objects as rows. Keys are columns, and nested objects become `a.b` columns."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from worthit import InputError
from worthit.data import (
    MAX_DOCUMENT_BYTES,
    MAX_LEVELS,
    Block,
    Heading,
    Loaded,
    Malformed,
    ReadOptions,
    check_keys,
    check_levels,
    count_byte,
    encoding_findings,
    encoding_of,
    flat_record,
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
        opened = count_byte(data, b"{") + count_byte(data, b"[")
        if opened > count + MAX_LEVELS:
            _check_depth(data)
        if data.startswith(b"{") and data.count(b"\n{") == count - 1:
            try:
                frame = _like_the_first(data, count)
                frame = plain(_read(data, None, count) if frame is None else frame)
                if frame.height == count:
                    return Block(frame, range(first_line, first_line + count))
            except pl.exceptions.PolarsError:
                pass
        if count <= _FEW_LINES:
            return _line_by_line(data, first_line)
        # Halving keeps all but the neighbours of a bad line on the fast path.
        middle = data.find(b"\n", len(data) // 2, -1) + 1 or data.rfind(b"\n", 0, -1) + 1
        first, second = (
            self.parse(data[:middle], first_line),
            self.parse(data[middle:], first_line + data.count(b"\n", 0, middle)),
        )
        lines = np.concatenate([first.line_array(), second.line_array()])
        frames = [first.frame, second.frame]
        check_keys(len({*first.frame.columns, *second.frame.columns}), count, count_byte(data, b":"))
        return Block(stacked(frames), lines, first.malformed + second.malformed)


def _read(data: bytes, lines: int | None, count: int) -> pl.DataFrame:
    """With the keys and types of so many lines, or of all."""
    schema = pl.scan_ndjson(data, infer_schema_length=lines).collect_schema()
    check_keys(_leaves(schema.dtypes()), count, count_byte(data, b":"))
    return pl.read_ndjson(data, schema=schema)


def _like_the_first(data: bytes, count: int) -> pl.DataFrame | None:
    """Finding the types takes longer than reading. None unless the first lines' flat keys are all that there are."""
    if b"[" in data or count_byte(data, b"{") > count or b"\\u003" in data:
        return None
    try:
        frame = _read(data, _FEW_LINES, count)
    except pl.exceptions.PolarsError:
        return None
    # Each colon must be inside a value that was read, or before one, or before a null.
    text = "\n".join(cells.str.join("\n").item() for cells in frame if cells.dtype == pl.String).encode()
    left = count_byte(data, b":") - count_byte(text, b":") - sum(cells.count() for cells in frame)
    for null in (b":null", b": null"):
        left -= left and data.count(null) - text.count(null)
    return None if left else frame


def _check_depth(data: bytes) -> None:
    """Only a line with many brackets can be deep, and lines with the same brackets are equally so."""
    lines = pl.Series(data.decode().split("\n"))
    lines = lines.filter(lines.str.count_matches(r"[\[{]") > MAX_LEVELS)
    for brackets in lines.str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+|"', "").unique():
        check_levels(max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0))


def _leaves(dtypes: Iterable[Any]) -> int:
    """How many columns these types make."""
    return sum(
        _leaves(field.dtype for field in dtype.fields)
        if isinstance(dtype, pl.Struct)
        else _leaves([dtype.inner])
        if isinstance(dtype, pl.List)
        else 1
        for dtype in dtypes
    )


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
    guessed = None if options.encoding or data.isascii() else encoding_of(data)
    findings = encoding_findings(path.name, guessed, data)
    data = plain_lines(data, options.encoding or guessed)
    try:
        values = list(_values(data.decode()))
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not JSON: {error}.") from error
    rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError('The JSON must be a list of objects, such as [{"age": 31}, {"age": 45}].')
    loaded = load_frame([flat_record(row) for row in rows])
    return replace(loaded, heading=replace(loaded.heading, findings=findings))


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
            rows.append(flat_record(row))
            lines.append(line)
        except (ValueError, RecursionError) as error:
            malformed.append(
                Malformed(line, f"it is not a JSON object ({getattr(error, 'msg', error)})", text)
            )
    frame = load_frame(rows).block.frame
    return Block(frame, np.array(lines if frame.width else [], np.int64), tuple(malformed))
