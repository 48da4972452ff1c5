"""From the lines of a stream to events and labels, with what could not be read."""

import contextlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from worthit.data import Block, Heading, Layout, Malformed, ReadOptions, match_columns, plain_lines
from worthit.data.files.names import distinct
from worthit.data.files.subtotals import SUM_WORDS, subtotals
from worthit.errors import InputError, unknown
from worthit.online.cells import Cells
from worthit.online.events import Events, events_of_frame, keys_of, text_of
from worthit.online.model import OnlineModel
from worthit.online.packed import flattened
from worthit.online.settings import ROLES, Settings
from worthit.online.written_numbers import presumed_mark, with_plain_numbers

_TOTAL = "it is a row of totals (if it is an event, set --read footer=keep)"


@dataclass(frozen=True)
class Parsed:
    """`text_of(i)` is event i as text, for when it has to be set aside."""

    events: Events
    labels: pl.Series
    lines: Sequence[int] | np.ndarray
    text_of: Callable[[int], str]
    malformed: Sequence[Malformed]
    # Some rows' cells as text, for up to so many columns.
    cells_of: Callable[[np.ndarray, int], pl.DataFrame]
    # Where labels come late: the cells of `event_id` and `event_time`, and of `target` if there is such a column.
    roles: Mapping[str, pl.Series]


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

    def block_of(self, content: bytes | Block, first_line: int) -> Block:
        if isinstance(content, Block):
            return content
        assert self.layout
        return self.layout.parse(plain_lines(content, self.options.encoding), first_line).strict()

    def is_plain(self, content: bytes | Block) -> bool:
        """Whether no number can be written with more than digits and a point."""
        # Commas that separate cells cannot be inside a number, unless there are quotation marks.
        comma = b'"' if self.heading and self.heading.separator == "," else b","
        marks = (comma, b"%", b"$", b"'")
        return isinstance(content, bytes) and content.isascii() and not any(mark in content for mark in marks)

    def parse(
        self, content: bytes | Block, first_line: int, context: tuple[bytes, int] | None, model: OnlineModel
    ) -> Parsed:
        if not self.heading:
            assert isinstance(content, bytes)
            return _of_json_lines(plain_lines(content, self.options.encoding), first_line, model)
        table = cache(partial(self._of_table, content, first_line, context, model))
        if context or not (split := self._split(content, model)):
            return table()
        events, labels = split
        lines = range(first_line, first_line + len(events))

        def cells_of(rows: np.ndarray, most: int) -> pl.DataFrame:
            assert isinstance(content, bytes)
            each = content.splitlines(keepends=True)
            few = self._of_table(b"".join(each[row] for row in rows), first_line, None, model)
            return few.cells_of(np.arange(len(few.events)), most)

        return Parsed(events, labels, lines, lambda row: table().text_of(row), (), cells_of, {})

    def _split(self, content: bytes | Block, model: OnlineModel) -> tuple[Events, pl.Series] | None:
        """The events and labels of lines in which nothing is out of the ordinary, with no data frame between."""
        assert self.heading
        heading, settings, width = self.heading, model.fit.settings, len(self.heading.columns)
        separator = heading.separator.encode()
        is_split = len(separator) == 1 and getattr(self.layout, "width", None) == width
        is_plain = self.is_plain(content) and model.decimal_marks.of(heading) != "comma"
        if not (is_split and is_plain and isinstance(content, bytes)) or b'"' in content or settings.event_id:
            return None
        if not (cells := Cells.of_lines(plain_lines(content, self.options.encoding), separator, width)):
            return None
        names = settings.aligned(heading.columns, heading.has_header, model.columns)
        place = names.index(_columns_with_roles(names, settings, required=True)["target"])
        labels, leading = cells.text(place).str.strip_chars(), cells.leading(3)
        # An empty row, a repeated header, or a row of totals.
        if labels.is_in(["", heading.columns[place]]).any() or leading.str.contains(f"(?i){SUM_WORDS}").any():
            return None
        return Events(*cells.tokens(keys_of(model.fit.states, names, learning=True))), labels

    def _of_table(
        self, content: bytes | Block, first_line: int, context: tuple[bytes, int] | None, model: OnlineModel
    ) -> Parsed:
        assert self.heading
        block, settings = self.block_of(content, first_line), model.fit.settings
        names = settings.aligned(block.frame.columns, self.heading.has_header, model.columns)
        places = {
            role: names.index(name)
            for role, name in _columns_with_roles(names, settings, required=True).items()
        }
        if self.heading.has_header:
            block = _without_repeated_headers(block, next(iter(places.values())))
        if self.options.footer == "drop":
            whole = self.block_of(*context) if context else block
            totals = whole.line_array()[subtotals(whole.frame)]
            block = _without(block, np.flatnonzero(np.isin(block.line_array(), totals)).tolist(), _TOTAL)
        frame = block.frame.rename(dict(zip(block.frame.columns, names, strict=True)))
        roles = {role: text_of(frame.to_series(place)) for role, place in places.items()}
        decimal = self.options.decimal or model.decimal_marks.of(self.heading)
        if decimal == "comma" or not self.is_plain(content):
            frame = with_plain_numbers(frame, decimal, presumed_mark(self.heading))
        labels = (
            frame.to_series(places["target"])
            if "target" in places
            else pl.repeat(None, len(frame), eager=True)
        )

        def cells_of(rows: np.ndarray, most: int) -> pl.DataFrame:
            flat = [series for series in frame.get_columns()[:most] if not series.dtype.is_nested()]
            return pl.DataFrame([text_of(series) for series in pl.DataFrame(flat)[rows]])

        events = events_of_frame(frame, model.fit.states, learning=True)
        text = partial(_row_text, block)
        return Parsed(events, text_of(labels), block.lines, text, block.malformed, cells_of, roles)


def _columns_with_roles(names: Sequence[str], settings: Settings, required: bool) -> dict[str, str]:
    """Where labels come late, a file needs only the id."""
    wanted = {role: name for role in ROLES if (name := getattr(settings, role))}
    found = match_columns(names, wanted.values())
    role, what = ("event_id", "id column") if settings.event_id else ("target", "target column")
    if required and wanted[role] not in found:
        raise unknown(what, wanted[role], names)
    return {role: found[name] for role, name in wanted.items() if name in found}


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
    settings, texts = model.fit.settings, data.split(b"\n")
    keys = {role: name for role in ROLES if (name := getattr(settings, role))}
    cells: dict[str, list[str | None]] = {role: [] for role in keys}
    rows, lines, malformed, needed = [], [], [], "event_id" if settings.event_id else "target"
    for line, text in enumerate(texts, first_line):
        row = _decoded(text)
        if isinstance(row, dict):
            if keys[needed] not in row or (len(keys) > 1 and not all(map(row.__contains__, keys.values()))):
                row = flattened(row)
                keys |= _columns_with_roles(list(row), settings, required=False)
            for role, key in keys.items():
                cell = row.pop(key, None)
                cells[role].append(None if cell is None or isinstance(cell, dict | list) else str(cell))
            rows.append(row)
            lines.append(line)
        elif text.strip():
            malformed.append(Malformed(line, "it is not a JSON object", text.decode()))

    def cells_of(chosen: np.ndarray, most: int) -> pl.DataFrame:
        flat = [flattened(rows[index]) for index in chosen]
        names = [name for name, _ in Counter(name for row in flat for name in row).most_common(most)]
        columns = ([None if row.get(name) is None else str(row[name]) for row in flat] for name in names)
        return pl.DataFrame(list(columns), dict.fromkeys(distinct(names), pl.String), orient="col")

    events = model.events_of(rows, learning=True)
    roles = {role: pl.Series(column, dtype=pl.String) for role, column in cells.items()}
    labels = roles["target"]
    if not labels.count():
        del roles["target"]
    return Parsed(
        events, labels, lines, lambda row: texts[lines[row] - first_line].decode(), malformed, cells_of, roles
    )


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
