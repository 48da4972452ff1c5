"""Checks a sample of a call's events for leaks, as a table's rows are."""

import numpy as np
import polars as pl

from worthit.data import Column, as_keys, find_leaks
from worthit.findings import Finding
from worthit.online.fitting import OnlineFit
from worthit.online.labels import label_of
from worthit.online.parsing import Parsed
from worthit.online.settings import folded

_ROWS, _LATER_ROWS, _MOST_COLUMNS = 10_000, 1000, 200


class LeakSample:
    """The first events, and then a few more whenever the call has grown fourfold."""

    def __init__(self) -> None:
        self.parts: list[pl.DataFrame] = []
        self.labels: list[str | None] = []
        self.passed = self.due = 0

    def add(self, parsed: Parsed) -> None:
        count = len(parsed.events)
        self.passed += count
        if count and (len(self.labels) < _ROWS or self.passed >= self.due):
            rows = np.arange(0, count, max(1, count // (_ROWS if len(self.labels) < _ROWS else _LATER_ROWS)))
            self.parts.append(parsed.cells_of(rows, _MOST_COLUMNS))
            self.labels += parsed.labels.gather(rows).to_list()
            self.due = 4 * self.passed

    def findings(self, fit: OnlineFit) -> list[Finding]:
        labels, cells = fit.labels, pl.concat(self.parts, how="diagonal") if self.parts else pl.DataFrame()
        if cells.height != len(self.labels):
            return []
        code = labels.index if labels.classifying else lambda label: None if labels.fault(label) else label
        codes = {cell: code(label_of(cell)) for cell in set(self.labels)}
        y = np.array([codes[cell] for cell in self.labels], float)
        usable = ~np.isnan(y)
        parsed = [
            _parsed(series.filter(usable))
            for series in cells
            if folded(series.name) not in fit.settings.ignored
        ]
        columns = [
            Column(series.name, "number" if series.dtype.is_float() else "category") for series in parsed
        ]
        return find_leaks(
            columns, pl.DataFrame(parsed), y[usable], len(labels.classes), str(fit.settings.target)
        )


def _parsed(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() == cells.null_count():
        return numbers
    keys = as_keys(cells)
    return numbers if numbers.count() > 0.9 * keys.count() else keys
