"""A reader for worthit. Every command that takes a table, ratings or a stream can then read its files, gzipped too."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from worthit import hookimpl
from worthit.data import Block, Heading, Malformed, ReadOptions

WORTHIT_API = 1

_PAIR = re.compile(r"(\w+)=(\S*)")


@dataclass(frozen=True)
class PairsLayout:
    """Cells can stay text: the platform works out numbers, dates and categories."""

    heading: Heading
    skip: int = 0

    def complete(self, data: bytes) -> int:
        return len(data)

    def parse(self, data: bytes, first_line: int, numbers: Sequence[str] = ()) -> Block:
        # Imported here, so that listing plugins stays quick.
        import numpy as np
        import polars as pl

        rows, lines, malformed = [], [], []
        for line, text in enumerate(data.decode().split("\n"), first_line):
            if pairs := dict(_PAIR.findall(text)):
                rows.append([pairs.get(name) or None for name in self.heading.columns])
                lines.append(line)
            elif text.strip():
                malformed.append(Malformed(line, "it has no key=value pair", text))
        frame = pl.DataFrame(rows, dict.fromkeys(self.heading.columns, pl.String), orient="row")
        return Block(frame, np.array(lines, np.int64), tuple(malformed))


@dataclass(frozen=True)
class MyPlugin:
    """Log lines of key=value pairs."""

    name: ClassVar[str] = "my-plugin"

    def claims(self, name: str, head: bytes) -> float:
        return 0.5 if re.match(rb"\w+=\S* +\w+=", head) else 0.0

    def layout(self, head: str, options: ReadOptions, expect: Sequence[str]) -> PairsLayout:
        return PairsLayout(Heading(tuple(dict(_PAIR.findall(head)))))

    def example(self, folder: Path) -> Path:
        """A small file, for the conformance checks."""
        path = folder / "requests.log"
        path.write_text(
            "path=/ ms=12\npath=/shop ms=40 cached=no\n\npath=/ ms=9 cached=yes\n", encoding="utf-8"
        )
        return path


@hookimpl
def register_readers() -> list[type]:
    return [MyPlugin]
