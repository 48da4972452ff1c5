"""What fastexcel does not tell of a workbook, read from its archive: its size, hidden sheets and merged cells."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import polars as pl

from worthit.data import MAX_SHEET_CELLS, MAX_UNPACKED_BYTES, past_limit

_AS_CSV = "Save the sheet as CSV."
# Without these a sheet has nothing merged, and is within the limit: 26 columns of under a million rows.
_NOT_PLAIN = r'mergeCell | r="(?:[A-Z]{2}|[A-Z][0-9]{7})'
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


@dataclass(frozen=True)
class Sheet:
    """`merged` cells are a column and the first and last row, from 1. `first_column` is the first with a value."""

    visible: bool
    first_column: int
    merged: list[tuple[int, int, int]]

    def filled_down(self, cells: pl.DataFrame) -> list[pl.Series]:
        """The columns from the first with a value, with a merged cell's value in each of its rows."""
        columns = cells.get_columns()
        sources: dict[int, np.ndarray] = defaultdict(lambda: np.arange(cells.height))
        for column, first, last in self.merged:
            if 0 <= column - self.first_column < len(columns):
                sources[column - self.first_column][first:last] = first - 1
        return [each.gather(sources[i]) if i in sources else each for i, each in enumerate(columns)]


def sheets_of(data: bytes) -> dict[str, Sheet]:
    """Each worksheet by its name. A workbook that is too large is refused."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise past_limit("Unpacked, the workbook", unpacked, MAX_UNPACKED_BYTES, "bytes", _AS_CSV)
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        sheets = {}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            target = targets[next((value for key, value in sheet.items() if key.endswith("}id")), None)]
            if "worksheets/" in target:
                member = target[1:] if target.startswith("/") else f"xl/{target}"
                visible = sheet.get("state", "visible") == "visible"
                is_plain = not any(
                    _text(part).str.contains(_NOT_PLAIN).any() for part in _parts(archive, member)
                )
                sheets[sheet.attrib["name"]] = (
                    Sheet(visible, 1, []) if is_plain else _scanned(_parts(archive, member), visible)
                )
    return sheets


def _scanned(parts: Iterator[bytes], visible: bool) -> Sheet:
    rows, letters, merged = 0, set[str](), []
    for part in parts:
        filled = _text(part).str.extract_all(r' r="[A-Z]+\d+"[^<>]*><(?:\w+:)?[vfi]').explode().drop_nulls()
        numbers = filled.str.extract(r"(\d+)").cast(pl.Int64, strict=False).drop_nulls()
        rows = max(rows, int(numbers.to_numpy().max(initial=0)))
        letters.update(filled.str.extract("([A-Z]+)").unique())
        merged += [
            (_column_number(left.decode()), int(top), int(end)) for left, top, end in _MERGED.findall(part)
        ]
    columns = list(map(_column_number, letters)) or [1]
    # A sheet is held in memory as a full rectangle, however few of its cells are filled.
    if rows * max(columns) > MAX_SHEET_CELLS:
        raise past_limit(
            "A sheet", rows * max(columns), MAX_SHEET_CELLS, "cells up to its last value", _AS_CSV
        )
    return Sheet(visible, min(columns), merged)


def _text(part: bytes) -> pl.Series:
    return pl.Series([part.decode("latin-1")])


def _parts(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """A member's XML, a few megabytes of whole tags at a time."""
    rest = b""
    with archive.open(name) as member:
        while part := member.read(2**22):
            whole, end, rest = (rest + part).rpartition(b">")
            yield whole + end


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))
