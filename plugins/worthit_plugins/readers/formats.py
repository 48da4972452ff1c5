"""The built-in readers, and how each knows its files. What parses a format is imported only to read one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from worthit.data import Layout, Pieces, ReadOptions

_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


def _ascii_of(head: bytes) -> bytes:
    """Enough of the text to tell its format by, in any of the Unicode encodings."""
    return head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


@dataclass(frozen=True)
class Delimited:
    """Text with commas, semicolons, tabs, bars, :: or spaces between its cells."""

    name: ClassVar[str] = "delimited"

    def claims(self, name: str, head: bytes) -> float:
        controls = len(re.findall(rb"[\x00-\x08\x0e-\x19]", head[:4096]))
        binary = controls > 4 + len(head[:4096]) / 25 and not head.startswith(_BYTE_ORDER_MARKS)
        document = re.match(rb"(?i)%PDF|<!doctype|<html|<\?xml", _ascii_of(head[:200]))
        return 0.0 if binary or document else 0.1

    def layout(self, head: str, options: ReadOptions, expect: Sequence[str]) -> Layout:
        from worthit_plugins.readers.separators import sniff_layout

        return sniff_layout(head, options, expect)


@dataclass(frozen=True)
class JsonLines:
    """One JSON object a line."""

    name: ClassVar[str] = "jsonl"

    def claims(self, name: str, head: bytes) -> float:
        if re.match(rb'((```|//|#).*\s+)*\{\s*(".*)?\}\s*([\r\n]|$)', _ascii_of(head)):
            return 0.8
        return 0.7 if name.endswith((".jsonl", ".ndjson")) else 0.0

    def layout(self, head: str, options: ReadOptions, expect: Sequence[str]) -> Layout:
        from worthit_plugins.readers.json_records import sniff_layout

        return sniff_layout(head)


@dataclass(frozen=True)
class Json:
    """A JSON array of objects, or objects that each span several lines."""

    name: ClassVar[str] = "json"

    def claims(self, name: str, head: bytes) -> float:
        return (
            0.75 if re.match(rb'\[\s*\{|\{\s*[\r\n]\s*"', _ascii_of(head)) else 0.2 * name.endswith(".json")
        )

    def open(self, path: Path, options: ReadOptions, expect: Sequence[str]) -> Pieces:
        from worthit_plugins.readers.json_records import load_document

        return load_document(path, options)


@dataclass(frozen=True)
class Libsvm:
    """LIBSVM and SVMlight: a label, then index:value pairs."""

    name: ClassVar[str] = "libsvm"

    def claims(self, name: str, head: bytes) -> float:
        lines = [
            line for line in _ascii_of(head).splitlines()[:50] if line.strip() and not line.startswith(b"#")
        ]
        pairs = re.compile(rb"\s*([-+.\w]+\s+)?(qid:\d+\s+)?(\d+:[-+.\w]+(\s+|$))+(#.*|\d*:?)$")
        if 2 * sum(bool(pairs.match(line)) for line in lines) > len(lines) and not name.endswith(
            (".csv", ".tsv")
        ):
            return 0.6
        return 0.6 if name.endswith((".svm", ".libsvm", ".svmlight")) else 0.0

    def layout(self, head: str, options: ReadOptions, expect: Sequence[str]) -> Layout:
        from worthit_plugins.readers.libsvm import LibsvmLayout

        return LibsvmLayout()


@dataclass(frozen=True)
class Parquet:
    """Apache Parquet."""

    name: ClassVar[str] = "parquet"

    def claims(self, name: str, head: bytes) -> float:
        return 0.9 if head.startswith(b"PAR1\x15") else 0.05 * head.startswith(b"PAR1")

    def open(self, path: Path, options: ReadOptions, expect: Sequence[str]) -> Pieces:
        from worthit_plugins.readers.parquet import ParquetFile

        return ParquetFile.open(path, options)


@dataclass(frozen=True)
class Xlsx:
    """A sheet of an Excel workbook."""

    name: ClassVar[str] = "xlsx"

    def claims(self, name: str, head: bytes) -> float:
        is_workbook = name.endswith((".xlsx", ".xlsm")) or b"xl/" in head
        return 0.9 if head.startswith(b"PK\x03\x04") and is_workbook else 0.0

    def open(self, path: Path, options: ReadOptions, expect: Sequence[str]) -> Pieces:
        from worthit_plugins.readers.workbook import load_sheet

        return load_sheet(path, options, expect)
