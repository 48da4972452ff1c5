"""Checks a sample of a call's events for leaks, as a table's rows are."""

import numpy as np
import polars as pl

from worthit.data import Column, as_keys
from worthit.data.leaks import find_leaks
from worthit.findings import Finding
from worthit.online.fitting import OnlineFit
from worthit.online.labels import label_of
from worthit.online.parsing import Parsed
from worthit.online.settings import folded

_ROWS, _MOST_COLUMNS = 10_000, 200


class LeakSample:
    """Events at even strides, which double as the call goes on."""

    def __init__(self) -> None:
        self.parts: list[pl.DataFrame] = []
        self.labels: list[str | None] = []
        self.stride, self.passed = 1, 0

    def add(self, parsed: Parsed) -> None:
        count = len(parsed.events)
        while (self.passed + count) // self.stride > 2 * _ROWS:
            self.stride, self.labels = 2 * self.stride, self.labels[::2]
            self.parts = [self._joined().gather_every(2)] if self.parts else []
        rows = np.arange(-self.passed % self.stride, count, self.stride)
        self.passed += count
        if len(rows):
            self.parts.append(parsed.cells_of(rows, _MOST_COLUMNS))
            self.labels += parsed.labels.gather(rows).to_list()

    def _joined(self) -> pl.DataFrame:
        return pl.concat(self.parts, how="diagonal", rechunk=True)

    def findings(self, fit: OnlineFit) -> list[Finding]:
        labels, cells = fit.labels, self._joined() if self.parts else pl.DataFrame()
        if cells.height != len(self.labels):
            return []
        plain = {cell: label_of(cell) for cell in set(self.labels)}
        codes = {
            cell: labels.index(label) if labels.classifying else None if labels.fault(label) else label
            for cell, label in plain.items()
        }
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
