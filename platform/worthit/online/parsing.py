"""From the lines of a stream to events and labels, with what could not be read."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from worthit.data import Block, Heading, Layout, Malformed, ReadOptions, plain_lines
from worthit.data.files.names import match_columns
from worthit.data.files.subtotals import subtotals
from worthit.errors import InputError, unknown
from worthit.online.columns import aligned
from worthit.online.events import (
    Events,
    as_table_row,
    events_of_frame,
    events_of_mappings,
    text_of,
    with_plain_numbers,
)
from worthit.online.model import OnlineModel
from worthit.online.packed import flattened
from worthit.online.settings import folded

_TOTAL = "it is a row of totals (if it is an event, set --read footer=keep)"


@dataclass(frozen=True)
class Parsed:
    """`text_of(i)` is event i as text, for when it has to be set aside."""

    events: Events
    labels: pl.Series
    lines: Sequence[int] | np.ndarray
    text_of: Callable[[int], str]
    malformed: Sequence[Malformed]


@dataclass(frozen=True)
class Format:
    """How one file or pipe is read: by a reader's layout, as JSON Lines, or as a table that is not text."""

    options: ReadOptions
    heading: Heading | None = None
    layout: Layout | None = None

    @property
    def skip(self) -> int:
        return self.layout.skip if self.layout else 0

    def complete(self, lines: bytes) -> int:
        """How many bytes make whole events. An open quotation mark holds back only lines that are no events."""
        if not self.layout or (end := self.layout.complete(lines)) == len(lines):
            return len(lines)
        held = lines[end:].splitlines(keepends=True)
        stray = len(held) > 1 and self.layout.parse(plain_lines(held[-1]), 1).strict().frame.height
        return len(lines) if stray else end

    def shows_whole(self, line: bytes) -> bool:
        """Whether a last line is certain to be whole even without its line ending."""
        return not self.heading and isinstance(_decoded(line), dict)

    def parse(self, content: bytes | Block, first_line: int, model: OnlineModel) -> Parsed:
        if isinstance(content, Block):
            return self._of_block(content, model, plain_numbers=False)
        data = plain_lines(content, self.options.encoding)
        if not self.layout:
            return _of_json_lines(data, first_line, model)
        # Commas that separate cells cannot be inside a number, unless there are quotation marks.
        comma = b'"' if getattr(self.layout, "separator", None) == "," else b","
        plain = data.isascii() and not any(mark in data for mark in (comma, b"%", b"$", b"'"))
        return self._of_block(self.layout.parse(data, first_line).strict(), model, plain)

    def _of_block(self, block: Block, model: OnlineModel, plain_numbers: bool) -> Parsed:
        assert self.heading
        target = model.learner.settings.target
        names = aligned(block.frame.columns, self.heading.has_header, model.columns, target)
        place = next((place for place, name in enumerate(names) if folded(name) == target), None)
        if place is None:
            raise unknown("target column", str(target), names)
        if self.heading.has_header:
            block = _without_repeated_headers(block, place)
        if self.options.footer == "drop":
            block = _without(block, np.flatnonzero(subtotals(block.frame)).tolist(), _TOTAL)
        frame = block.frame.rename(dict(zip(block.frame.columns, names, strict=True)))
        if not plain_numbers or self.options.decimal == "comma":
            presumed: Any = "comma" if self.heading.decimal_comma_likely else "point"
            frame = with_plain_numbers(frame, self.options.decimal, presumed)
        events, labels = events_of_frame(frame, model.learner.states), text_of(frame.to_series(place))
        return Parsed(events, labels, block.lines, lambda row: _row_text(block, row), block.malformed)


def _without_repeated_headers(block: Block, place: int) -> Block:
    """Files that were joined with `cat` repeat their header."""
    labels = block.frame.to_series(place)
    header = ", ".join(block.frame.columns)
    rows = (text_of(labels) == labels.name).arg_true()
    return _without(block, [row for row in rows if _row_text(block, row) == header], "it repeats the header")


def _without(block: Block, rows: list[int], reason: str) -> Block:
    if not rows:
        return block
    faults = [Malformed(int(block.lines[row]), reason, _row_text(block, row)) for row in rows]
    keep = np.ones(block.frame.height, bool)
    keep[rows] = False
    return replace(block.filter(keep), malformed=(*block.malformed, *faults))


def _row_text(block: Block, row: int) -> str:
    return ", ".join("" if cell is None else str(cell) for cell in block.frame.row(row))


def _of_json_lines(data: bytes, first_line: int, model: OnlineModel) -> Parsed:
    """Each object goes straight to tokens: as columns, events that share few keys would fill any memory."""
    target = key = str(model.learner.settings.target)
    texts = data.split(b"\n")
    rows, labels, lines, malformed = [], [], [], []
    for line, text in enumerate(texts, first_line):
        row = _decoded(text)
        if isinstance(row, dict):
            if key not in row:
                row = flattened(row)
                key = match_columns(list(row), [target]).get(target, key)
            label = row.pop(key, None)
            rows.append(as_table_row(row) if model.columns else row)
            labels.append(None if label is None or isinstance(label, dict | list) else str(label))
            lines.append(line)
        elif text.strip():
            malformed.append(Malformed(line, "it is not a JSON object", text.decode()))
    events = events_of_mappings(rows, model.learner.states)
    cells = pl.Series(labels, dtype=pl.String)
    return Parsed(events, cells, lines, lambda row: texts[lines[row] - first_line].decode(), malformed)


def _decoded(line: bytes) -> Mapping[str, Any] | None:
    is_shallow = len(line) < 200 or line.count(b"{") + line.count(b"[") < 100
    try:
        return msgspec.json.decode(line) if is_shallow else _checked(line)
    except (msgspec.DecodeError, UnicodeError):
        # Python's own json module writes NaN and Infinity, which strict JSON lacks.
        return _checked(line)


def _checked(line: bytes) -> Mapping[str, Any] | None:
    with contextlib.suppress(ValueError, RecursionError, InputError):
        return flattened(json.loads(line))
    return None
