"""Tables and numbers as people read them, the same in the terminal and in reports."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

# A column that needs more holds numbers of very different sizes, and each keeps its own.
_MOST_DIGITS = 8


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers. `best` is the index of a row to stress.

    A terminal that is too narrow leaves out the `spare` columns, in their order. Fractions are shown to at least so
    many significant `digits`.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    best: int | None = None
    spare: Sequence[str] = ()
    digits: int = 6

    def is_numeric(self, column: int) -> bool:
        return any(is_number(row[column]) for row in self.rows)

    def texts(self) -> list[tuple[str, ...]]:
        """The rows as they are shown."""
        return list(
            zip(*(_aligned(cells, self.digits) for cells in zip(*self.rows, strict=True)), strict=True)
        )


def _aligned(cells: Sequence[Any], digits: int) -> list[str]:
    """A column's fractions get the same number of decimals, so that their points line up."""
    texts = [number(cell, digits) for cell in cells]
    fractions = {
        place: text
        for place, (cell, text) in enumerate(zip(cells, texts, strict=True))
        if is_number(cell) and not isinstance(cell, Integral) and "e" not in text and abs(cell) < 1e5
    }
    decimals = max((len(text.partition(".")[2]) for text in fractions.values()), default=0)
    if all(len(f"{abs(cells[place]):.0f}") + decimals <= _MOST_DIGITS for place in fractions):
        for place in fractions:
            texts[place] = f"{cells[place]:,.{decimals}f}"
    return texts


def number(value: object, digits: int = 6) -> str:
    """With separators in place of an exponent where that is short. Text stays as it is."""
    if value is None:
        return "–"
    if isinstance(value, list | tuple):
        return ", ".join(map(number, value))
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if math.isnan(value):
        return "–"
    return f"{float(value):,.0f}" if 1e5 <= abs(float(value)) < 1e13 else f"{float(value):,.{digits}g}"


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a cell cannot command the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def rounded(value: float) -> str:
    """Four significant digits, for a sentence."""
    return number(float(f"{value:.4g}"))
