"""What a reader plugin is, and what it hands back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from worthit.data.files.options import ReadOptions
from worthit.findings import Finding

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


class Malformed(NamedTuple):
    """A line that is not a whole row."""

    line: int
    reason: str
    text: str


@dataclass(frozen=True)
class Block:
    """Consecutive rows, and the line on which each starts. `padded` rows were short, and are in the frame.

    `comments` are not in it, nor the records on the `empty` lines, which have separators and nothing else.
    """

    frame: pl.DataFrame
    lines: range | np.ndarray
    malformed: tuple[Malformed, ...] = ()
    padded: tuple[Malformed, ...] = ()
    comments: tuple[Malformed, ...] = ()
    empty: tuple[int, ...] = ()

    def filter(self, keep: np.ndarray) -> Block:
        import numpy as np

        lines = self.line_array()[keep]
        short = [row.line for row in self.padded]
        padded = tuple(compress(self.padded, np.isin(short, lines))) if short else ()
        return replace(self, frame=self.frame.filter(keep), lines=lines, padded=padded)

    def strict(self) -> Block:
        """The same block, with its short rows counted as malformed."""
        import numpy as np

        if not self.padded:
            return self
        whole = self.filter(~np.isin(self.line_array(), [row.line for row in self.padded]))
        return replace(whole, malformed=tuple(sorted(self.malformed + self.padded)))

    def line_array(self) -> np.ndarray:
        import numpy as np

        return np.arange(self.lines.start, self.lines.stop) if isinstance(self.lines, range) else self.lines


@dataclass(frozen=True)
class Heading:
    """What the top of a file says about its table."""

    columns: tuple[str, ...]
    has_header: bool = True
    # The target, where the format has one.
    target: str | None = None
    # Whether 1,234 may be a fraction here, as it may between semicolons.
    decimal_comma_likely: bool = False
    findings: tuple[Finding, ...] = ()
    separator: str = ""


@dataclass(frozen=True)
class Wanted:
    """Which part of a partition is needed. These are hints to save work, which a reader is free to ignore."""

    rows: slice | None = None
    columns: tuple[str, ...] | None = None
    # Columns that may be given as floats when every cell is a plain number.
    numbers: tuple[str, ...] = ()
    # Columns of text that may be given as a Polars Enum.
    categories: tuple[str, ...] = ()


class Pieces(Protocol):
    """An open file, as partitions that can be read in any order and by any process: it must pickle."""

    @property
    def heading(self) -> Heading: ...

    @property
    def sizes(self) -> Sequence[int]:
        """The most rows that each partition can hold."""

    @property
    def columnar(self) -> bool:
        """Whether types are declared and `Wanted` is honoured, so that a sample costs little."""

    def read(self, piece: int, wanted: Wanted) -> Block:
        """One partition."""


class Layout(Protocol):
    """How the lines of one text file or stream become rows."""

    @property
    def heading(self) -> Heading: ...

    @property
    def skip(self) -> int:
        """Lines above the first row of data."""

    def complete(self, data: bytes) -> int:
        """How many bytes of these whole lines make whole rows: fewer than all if a row spans lines."""

    def parse(self, data: bytes, first_line: int, numbers: Sequence[str] = ()) -> Block:
        """Whole lines, in UTF-8 and each ending in a line feed, as rows."""


class FormatReader(Protocol):
    """A file format. Also implement `LineReader.layout` or `FileReader.open`."""

    name: ClassVar[str]

    def claims(self, name: str, head: bytes) -> float:
        """From 0 to 1, how sure it is of a file, given its name in lower case and its first bytes, unpacked."""


class LineReader(FormatReader, Protocol):
    """A format of text lines. The platform unpacks, decodes and cuts the file, so it works for streams too."""

    def layout(self, head: str, options: ReadOptions, expect: Sequence[str]) -> Layout:
        """From the first lines. `expect` holds column names that the caller hopes to find."""


class FileReader(FormatReader, Protocol):
    """Any other format."""

    def open(self, path: Path, options: ReadOptions, expect: Sequence[str]) -> Pieces: ...


@dataclass(frozen=True)
class Loaded:
    """`Pieces` for a table that is already in memory."""

    heading: Heading
    block: Block
    columnar: ClassVar[bool] = False

    @property
    def sizes(self) -> Sequence[int]:
        return [self.block.frame.height]

    def read(self, piece: int, wanted: Wanted) -> Block:
        return self.block
