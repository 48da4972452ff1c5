"""Rows that stand in a table and are not data: a repeated header, and totals or notes at the end."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from worthit.data.files.contracts import Block
from worthit.data.files.header import is_figure
from worthit.data.files.names import name_key
from worthit.data.files.subtotals import SUM_WORDS
from worthit.data.parsing.numbers import as_numbers

_TOTAL = re.compile(
    rf"((grand|sub)[ -]?)?({SUM_WORDS}|average|mean|count)"
    r"( général| general)?:?",
    re.IGNORECASE,
)
_LONGEST_FOOTER = 10


def repeated_headers(block: Block) -> np.ndarray:
    """Which rows spell the column names, as where files were joined."""
    frame = block.frame
    repeats = np.zeros(frame.height, bool)
    if frame.width < 2 or any(dtype != pl.String for dtype in frame.dtypes):
        return repeats
    last = frame.to_series(-1)
    for row in (last == last.name).arg_true():
        cells = zip(frame.row(row), frame.columns, strict=True)
        repeats[row] = all(not cell or name_key(name).startswith(name_key(cell)) for cell, name in cells)
    return repeats


def footer_length(frame: pl.DataFrame, whole: bool) -> int:
    """How many last rows are totals or notes. If the frame is the `whole` table, bare sums are known too."""
    for length in range(min(_LONGEST_FOOTER, frame.height - 2)):
        above = frame.head(-length - 1)
        row = frame.row(-length - 1)
        if not (_is_note(row, above) or _is_labelled_total(row, above) or (whole and _is_sum(row, above))):
            return length
    return max(0, min(_LONGEST_FOOTER, frame.height - 2))


def _is_note(row: Sequence[object], above: pl.DataFrame) -> bool:
    text, first = row[0], above.to_series(0)
    if (
        not isinstance(text, str)
        or is_figure(text)
        or len(row) < 2
        or any(cell is not None for cell in row[1:])
    ):
        return False
    if text.startswith(("```", "#", "*")) or re.match(r"(source|notes?|generated|exported)\b", text, re.I):
        return True
    return as_numbers(first.tail(50)).count() > 0.8 * min(50, first.len())


def _is_labelled_total(row: Sequence[object], above: pl.DataFrame) -> bool:
    words = [(i, cell) for i, cell in enumerate(row) if isinstance(cell, str) and not is_figure(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0][1]):
        return False
    index, label = words[0]
    leads = all(cell is None for cell in row[:index])
    return leads and len(row) > 1 and not (above.to_series(index) == label).any()


def _is_sum(row: Sequence[object], above: pl.DataFrame) -> bool:
    if above.height < 5 or any(dtype.is_nested() for dtype in above.dtypes):
        return False
    sums = 0
    for cell, series in zip(row, above, strict=True):
        if cell is None or (isinstance(cell, str) and not is_figure(cell)):
            continue
        numbers = (
            as_numbers(pl.concat([series, pl.Series([cell], dtype=series.dtype)])).fill_null(0).to_numpy()
        )
        if not np.isclose(numbers[:-1].sum(), numbers[-1], rtol=1e-4):
            return False
        sums += int(np.count_nonzero(numbers[:-1]) >= 3)
    return sums >= min(2, len(row) - 1) and sums > 0
