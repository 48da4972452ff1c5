"""Rows that stand in a table and are not data: a repeated header, and totals or notes at the end."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from worthit.data.cells.numbers import as_numbers
from worthit.data.files.contracts import Block
from worthit.data.files.header import is_figure
from worthit.data.files.names import name_key
from worthit.data.files.subtotals import SUM_WORDS, holds_figures

_TOTAL = re.compile(
    rf"(?i)(?P<plainly>(grand|sub)[ -]?)?({SUM_WORDS}|average|mean|count)( général| general)?:?"
)
_NOTE = re.compile(r"(?i)```|#|\*|(source|notes?|generated|exported)\b")
_PLAIN = re.compile(r"-?\d+(\.\d+)?").fullmatch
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


def footer(block: Block, subtotals: np.ndarray, whole: bool, notes_only: bool) -> np.ndarray:
    """Which of the last rows are totals or notes. The block is the end of the table, or the `whole` of it."""
    frame, found = block.frame, np.zeros(block.frame.height, bool)
    if frame.width < 2 or any(dtype.is_nested() for dtype in frame.dtypes[:1]):
        return found
    last = range(frame.height - 1, max(1, frame.height - _LONGEST_FOOTER - 1), -1)
    short = {row.line for row in block.padded}
    # A total is of the rows of data, and not of the other totals.
    data = ~subtotals & ~is_total_label(frame)
    for index in last:
        row, first = frame.row(index), frame.to_series(0).head(index)
        if isinstance(row[0], str) and not is_figure(row[0]) and all(cell is None for cell in row[1:]):
            signs = bool(_NOTE.match(row[0])) + holds_figures(first) + (block.lines[index] in short)
            # A record to predict may well have nothing but its first cell.
            found[index] = signs >= 2 if notes_only else _NOTE.match(row[0]) or holds_figures(first)
        elif not notes_only:
            found[index] = subtotals[index] or _is_total(row, frame.head(index), data[:index], whole)
        if not found[index]:
            break
    return found


def is_total_label(frame: pl.DataFrame) -> np.ndarray:
    """Which of the last rows start with a word such as Total that no other row has, and have no other words."""
    found = np.zeros(frame.height, bool)
    for index in range(max(0, frame.height - _LONGEST_FOOTER), frame.height):
        if (column := _label_column(row := frame.row(index))) is not None:
            found[index] = (frame.to_series(column) == row[column]).sum() == 1
    return found


def _label_column(row: Sequence[object]) -> int | None:
    column, label = next(((i, cell) for i, cell in enumerate(row) if cell is not None), (0, None))
    if not isinstance(label, str) or not _TOTAL.fullmatch(label):
        return None
    return None if any(isinstance(cell, str) and cell[:1].isalpha() for cell in row[column + 1 :]) else column


def _is_total(row: Sequence[object], above: pl.DataFrame, data: np.ndarray, whole: bool) -> bool:
    """With a label, one number that adds up shows it; without, all must."""
    column = _label_column(row)
    label = None if column is None else _TOTAL.fullmatch(str(row[column]))
    if column is not None and label:
        labels = above.to_series(column).filter(data)
        if label["plainly"] or holds_figures(labels):
            return True
        if (labels == label[0]).any():
            return False
    elif not whole or above.height < 5:
        return False
    sums = 0
    # Plain numbers are the quickest to read, and nearly always the first of them settles it.
    for cell, series in sorted(zip(row, above, strict=True), key=lambda pair: not _PLAIN(str(pair[0]))):
        if cell is None or series.dtype.is_nested() or (isinstance(cell, str) and not is_figure(cell)):
            continue
        cells = pl.concat([series.filter(data), pl.Series([cell], dtype=series.dtype)])
        numbers = as_numbers(cells).cast(pl.Float64)
        stated, terms = numbers[-1], numbers.head(-1).drop_nulls().to_numpy()
        if label and stated and terms.size > 1 and _sums_up(label[0].casefold(), stated, terms, whole):
            return True
        if not label and not np.isclose(terms.sum(), stated or 0, rtol=1e-4):
            return False
        sums += int(np.count_nonzero(terms) >= 3)
    return not label and sums >= min(2, len(row) - 1)


def _sums_up(label: str, stated: float, terms: np.ndarray, whole: bool) -> bool:
    """Within what rounding explains. Of only the last terms, a sum or count is at least theirs."""
    if label.startswith(("average", "mean")):
        return not whole or bool(np.isclose(stated, terms.mean(), rtol=0.005, atol=0.05 * terms.std()))
    expected = terms.size if label.startswith("count") else terms.sum()
    return bool(np.isclose(stated, expected, rtol=0.005) or (not whole and stated > expected > terms.max()))
