"""Parses blocks of delimited lines: by Polars where that is sure to be right, else record by record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from worthit.data import Block, Heading, Malformed, count_byte, shown
from worthit_plugins.readers.records import FIRST_SPACE, NONE, SPACES, records

_QUOTE, _FEED, _RETURN = b'"\n\r'
# Stands in for a separator of several characters, since Polars takes only one.
_UNIT = b"\x1f"
_FEW_LINES = 100


@dataclass(frozen=True)
class DelimitedLayout:
    """Rows have `width` cells, of which those at `kept` are the heading's columns."""

    heading: Heading
    skip: int
    separator: str
    width: int
    kept: tuple[int, ...]

    def complete(self, data: bytes) -> int:
        if _QUOTE not in data or count_byte(data, b'"') % 2 == 0:
            return len(data)
        characters = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(characters == _QUOTE)
        if not _regular(characters, quotes, self.separator.encode()[-1:] + b" "):
            return len(data)
        ends = np.flatnonzero((characters == _FEED) | (characters == _RETURN))
        outside = ends[np.searchsorted(quotes, ends) % 2 == 0]
        return int(outside[-1]) + 1 if outside.size else 0

    def parse(self, data: bytes, first_line: int, numbers: Sequence[str] = ()) -> Block:
        block = self._parse_regular(data, first_line, numbers) or self._parse_mixed(data, first_line)
        if all(series.has_nulls() for series in block.frame):
            filled = np.logical_or.reduce([series.is_not_null().to_numpy() for series in block.frame])
            return replace(block.filter(filled), empty=tuple(block.line_array()[~filled].tolist()))
        return block

    def _parse_regular(self, data: bytes, first_line: int, numbers: Sequence[str]) -> Block | None:
        """None unless each row has all its cells, and quotation marks stand only around cells."""
        data, mark = self._with_one_byte_separator(
            data.rstrip(b"\n") + b"\n" if data.endswith(b"\n\n") else data
        )
        if len(mark) != 1 or self.width < 2:
            return None
        characters = np.frombuffer(data, np.uint8)
        lines: range | np.ndarray
        if _QUOTE in data:
            quotes = np.flatnonzero(characters == _QUOTE)
            if quotes.size % 2 or not _regular(characters, quotes, mark):
                return None
            feeds = np.flatnonzero(characters == _FEED)
            row_ends = np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)
            lines = first_line + np.concatenate([[0], row_ends[:-1] + 1])
            marks = np.flatnonzero(characters == mark[0])
            before = np.searchsorted(marks, quotes)
            separators = marks.size - (before[1::2] - before[::2]).sum()
        else:
            lines = range(first_line, first_line + count_byte(data, b"\n"))
            separators = count_byte(data, mark)
        # Polars refuses a long row, so with the right total there is no short one either.
        if not len(lines) or separators != len(lines) * (self.width - 1):
            return None
        for floats in [set(numbers), set()] if numbers else [set()]:
            frame = self._read(data, mark, floats)
            if frame is not None and frame.height == len(lines):
                return Block(frame, lines)
        return None

    def _with_one_byte_separator(self, data: bytes) -> tuple[bytes, bytes]:
        mark = self.separator.encode()
        if len(mark) == 1 or self.separator in (NONE, FIRST_SPACE) or _UNIT in data:
            return data, mark
        if self.separator != SPACES:
            return (data, mark) if _QUOTE in data else (data.replace(mark, _UNIT), _UNIT)
        if _QUOTE in data:
            return data, mark
        text = pl.Series([data.decode()]).str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "")
        return text.str.replace_all(r"[ \t]{2,}|\t", " ").item().encode(), b" "

    def _read(self, data: bytes, mark: bytes, floats: set[str]) -> pl.DataFrame | None:
        names = dict(zip(self.kept, self.heading.columns, strict=True))
        schema = {str(i): pl.Float64 if names.get(i) in floats else pl.String for i in range(self.width)}
        try:
            frame = pl.read_csv(
                data, has_header=False, separator=mark.decode(), schema=schema, truncate_ragged_lines=False
            )
        except pl.exceptions.PolarsError:
            return None
        if len(floats) < len(names) and _may_be_padded(data, mark, frame.height * (len(names) - len(floats))):
            stripped = pl.col(pl.String).str.strip_chars()
            frame = frame.with_columns(pl.when(stripped != "").then(stripped))
        frame = frame if len(names) == self.width else frame[:, list(names)]
        frame.columns = list(names.values())
        return frame

    def _parse_mixed(self, data: bytes, first_line: int) -> Block:
        """Only the lines that are out of the ordinary take the slow path."""
        text = data.decode().split("\n")[:-1]
        if self.separator in (SPACES, FIRST_SPACE, NONE) or len(text) < _FEW_LINES:
            return self._parse_records(text, first_line)[0]
        lines = pl.Series(text)
        whole = lines.str.count_matches(self.separator, literal=True) == self.width - 1
        ordinary = (whole & ~lines.str.contains('"', literal=True)).to_numpy(writable=True)
        slow, spans = self._parse_records(text, first_line, np.flatnonzero(~ordinary).tolist())
        for start, end in spans:
            ordinary[start:end] = False
        quick = self._parse_regular((lines.filter(ordinary).str.join("\n").item() + "\n").encode(), 0, ())
        if quick is None:
            return self._parse_records(text, first_line)[0] if ordinary.any() else slow
        numbers = np.concatenate([first_line + np.flatnonzero(ordinary), slow.lines])
        order = np.argsort(numbers, kind="stable")
        return replace(slow, frame=pl.concat([quick.frame, slow.frame])[order], lines=numbers[order])

    def _parse_records(
        self, text: list[str], first_line: int, starts: list[int] | None = None
    ) -> tuple[Block, list[tuple[int, int]]]:
        """Also gives the first and after-last line of each record that has several."""
        rows, lines, malformed, padded, comments, spans = [], [], [], [], [], []
        for index, end, cells in records(text, self.separator, self.width, starts):
            if end > index + 1:
                spans.append((index, end))
            if len(cells) != self.width and re.match(r"\s*(#(?!\w+[,;\t|])|```|\x1a)", text[index]):
                comments.append(Malformed(first_line + index, shown(text[index]), text[index]))
                continue
            if len(cells) < self.width or any(cells[self.width :]):
                fault = Malformed(
                    first_line + index, f"it has {len(cells)} cells, not {self.width}", text[index]
                )
                if len(cells) > self.width:
                    malformed.append(fault)
                    continue
                if len(cells) <= self.kept[-1]:
                    padded.append(fault)
                cells += [""] * (self.width - len(cells))
            rows.append(cells)
            lines.append(first_line + index)
        columns = {
            name: pl.Series([row[index] or None for row in rows], dtype=pl.String)
            for index, name in zip(self.kept, self.heading.columns, strict=True)
        }
        faults = tuple(malformed), tuple(padded), tuple(comments)
        return Block(pl.DataFrame(columns), np.array(lines, np.int64), *faults), spans


def _may_be_padded(data: bytes, mark: bytes, cells: int) -> bool:
    """Whether any of so many cells may have blanks at an end, or be an empty quotation."""
    if _QUOTE not in data and data.isascii() and not any(blank in data for blank in {b" ", b"\t"} - {mark}):
        return False
    characters = np.frombuffer(data, np.uint8)
    # As signed bytes, all that is not ASCII is below a space too.
    blanks = np.flatnonzero(
        (characters.view(np.int8) <= ord(" ")) & (characters != _FEED) & (characters != mark[0])
    )
    if blanks.size > 2 * cells or (_QUOTE in data and b'""' in data):
        return True
    border = _borders(mark)
    return bool(
        border[characters[blanks - 1]].any() or border[characters.take(blanks + 1, mode="clip")].any()
    )


def _borders(separators: bytes) -> np.ndarray:
    """For each byte, whether a cell may end at it."""
    border = np.zeros(256, bool)
    border[[*separators, _QUOTE, _FEED, _RETURN]] = True
    return border


def _regular(characters: np.ndarray, quotes: np.ndarray, separators: bytes) -> bool:
    """Whether quotation marks, taken in pairs, open at the start of a cell and close at its end."""
    border = _borders(separators)
    # Before the first character comes, by wrapping around, the last line's end.
    return bool(
        border[characters[quotes[::2] - 1]].all()
        and border[characters.take(quotes[1::2] + 1, mode="clip")].all()
    )
