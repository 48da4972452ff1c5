"""Rows of totals between the rows of a table."""

import numpy as np
import polars as pl

from worthit.data.cells.numbers import as_numbers
from worthit.data.files.header import is_figure

SUM_WORDS = "totals?|sum|gesamt|summe|totale|totaal|somme|suma|итого|合计|合計"
_PLAINLY = "(?:grand|sub|sous)[ -]?totals?|zwischensumme|小计|小計"
_WORD = f"(?:{_PLAINLY}|{SUM_WORDS})"
# Such as "Total", "Total for North" and "North total".
_LABEL = rf"(?i)^(?:{_WORD}:?(?: .{{1,30}})?|.{{1,30}} {_WORD}:?)$"
_LABEL_COLUMNS = 3
_COMPARED_COLUMNS = 50


def subtotals(frame: pl.DataFrame) -> np.ndarray:
    """Which rows are totals. Total is also a brand and a word in titles, so the label alone is not enough."""
    found = np.zeros(frame.height, bool)
    for labels in frame.get_columns()[:_LABEL_COLUMNS]:
        if not _may_hold_labels(labels):
            continue
        rows = labels.str.contains(f"(?i){_WORD}").arg_true()
        rows = rows.filter(labels.gather(rows).str.contains(_LABEL))
        if 0 < 2 * rows.len() <= frame.height:
            others = [
                series
                for series in frame.get_columns()[:_COMPARED_COLUMNS]
                if series.name != labels.name and not series.dtype.is_nested()
            ]
            places = rows.to_numpy().astype(np.int64)
            found[places[_are_totals(labels, others, places)]] = True
    return found


def holds_figures(cells: pl.Series) -> bool:
    """Whether a column is numbers or dates, among which a word cannot be data."""
    some = cells.drop_nulls().tail(50).cast(pl.String)
    return sum(map(is_figure, some)) > 0.8 * some.len()


def _may_hold_labels(cells: pl.Series) -> bool:
    """Short numbers are not searched, and other cells all at once, which takes a fraction of the time."""
    if cells.dtype != pl.String or not cells.count():
        return False
    is_wordy = (cells.str.len_bytes() >= len("1 total")).any() or str(cells.max()) >= "A"
    return is_wordy and bool(cells.str.join("\n").str.contains(f"(?i){_WORD}").any())


def _are_totals(labels: pl.Series, others: list[pl.Series], rows: np.ndarray) -> np.ndarray:
    amounts = [as_numbers(series) for series in others if as_numbers(series.gather(rows)).count()]
    if not amounts:
        return np.zeros(len(rows), bool)
    said = labels.gather(rows)
    bare = said.str.contains(f"(?i)^{_WORD}:?$").to_numpy()
    totals = said.str.contains(rf"(?i)\b(?:{_PLAINLY})\b").to_numpy(writable=True)
    if len(amounts) < len(others):
        # In a row that is full of other words, as among the lines of receipts, it is a value like them.
        totals &= np.logical_or.reduce([series.gather(rows).is_null().to_numpy() for series in others])
    if 2 * _add_up(amounts, rows, 2).sum() >= len(rows):
        totals |= bare | _add_up(amounts, rows, 1)
        # The first may sum rows of the partition before.
        totals[0] |= len(rows) > 2
    elif bare.any() and _stand_out(labels, others, rows[bare]):
        totals |= bare
    return totals


def _add_up(amounts: list[pl.Series], rows: np.ndarray, fewest: int) -> np.ndarray:
    """Where half of a row's numbers are the sum of all above, or of the `fewest` or more since the last such row."""
    sums, numbers = np.zeros(len(rows)), np.zeros(len(rows))
    for series in amounts:
        values = series.cast(pl.Float64).fill_null(0).to_numpy(writable=True)
        stated, values[rows] = values[rows], 0
        running, terms = values.cumsum()[rows], (values != 0).cumsum()[rows]
        for total, count in ((running, terms), (np.diff(running, prepend=0), np.diff(terms, prepend=0))):
            matches = np.isclose(stated, total, rtol=1e-4) & (count >= fewest) & (stated != 0)
            sums += matches
            numbers += matches
            stated = np.where(matches, 0, stated)
        numbers += stated != 0
    return (sums > 0) & (2 * sums >= numbers)


def _stand_out(labels: pl.Series, others: list[pl.Series], rows: np.ndarray) -> bool:
    """Whether the label stands among figures, or several such rows all leave blank a column that the rest fill."""
    rest = np.ones(labels.len(), bool)
    rest[rows] = False
    blank = (not series.gather(rows).count() and series.count() >= 0.95 * rest.sum() for series in others)
    return holds_figures(labels.filter(rest)) or (len(rows) > 1 and any(blank))
