"""Features from numbers and dates: (x − mean) / deviation, with the median for a missing x and a flag that says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from worthit.data.features.moments import Moments
from worthit.data.parsing.columns import Column
from worthit.errors import InputError

_DAY = 86_400
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_WAVES = {"season": 365.2425 * _DAY, "time of day": _DAY, "half day": _DAY / 2}
_DATE_PARTS = ("days", *_WEEKDAYS, *(f"{wave}, {side}" for wave in _WAVES for side in ("sin", "cos")))


def measures(columns: Sequence[Column], cells: pl.DataFrame) -> Iterator[np.ndarray]:
    """One array for each number column and each part of a date, with NaN for missing."""
    parsed = cells.to_dict()
    for column in columns:
        if column.kind == "number":
            yield parsed[column.name].to_numpy()
        elif column.kind == "date":
            seconds = parsed[column.name].to_numpy()
            yield seconds / _DAY
            weekday = seconds // _DAY % 7
            yield from (np.where(np.isnan(seconds), np.nan, weekday == day) for day in range(7))
            for period in _WAVES.values():
                angle = seconds % period * (2 * np.pi / period)
                yield from (np.sin(angle).round(12), np.cos(angle).round(12))


@dataclass(frozen=True)
class Numeric:
    """The `kept` measures, standardised, then a flag for each of the `flagged`. A constant one is not kept."""

    names: list[str]
    kept: list[int]
    flagged: list[int]
    fill: list[float]
    mean: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, columns: Sequence[Column], moments: Moments) -> tuple["Numeric", set[str]]:
        """Also gives the columns that it uses."""
        parts = [
            (column.name, part)
            for column in columns
            for part in {"number": [""], "date": _DATE_PARTS}.get(column.kind, ())
        ]
        mean, scale = moments.filled()
        for index in np.flatnonzero(~np.isfinite(scale)):
            raise InputError(
                f"Column {parts[index][0]!r} has numbers past 1e150, too large to use. Mend or --drop it."
            )
        kept = np.flatnonzero(scale > 0).tolist()
        gappy = np.flatnonzero((moments.known > 0) & (moments.missing > 0)).tolist()
        flagged = [index for index in gappy if parts[index][1] in ("", "days")]
        names = [f"{name} ({part})" if part else name for name, part in (parts[index] for index in kept)]
        names += [f"{parts[index][0]} (missing)" for index in flagged]
        used = {parts[index][0] for index in kept + flagged}
        # From here on, measures are counted among the columns that are used.
        place = np.cumsum([name in used for name, _ in parts]) - 1
        values = (array[kept].tolist() for array in (moments.median, mean, scale))
        return cls(names, place[kept].tolist(), place[flagged].tolist(), *values), used

    def write(self, arrays: Sequence[np.ndarray], out: np.ndarray) -> None:
        """Fills a matrix that has one column for each name."""
        block = max(256, 2**17 // max(1, len(self.kept)))
        fill, mean, scale = (np.array(values)[:, None] for values in (self.fill, self.mean, self.scale))
        # Block by block, so that the turn from columns to rows happens in the processor's cache.
        for start in range(0, len(out) if self.kept else 0, block):
            values = np.array([arrays[index][start : start + block] for index in self.kept], np.float64)
            np.copyto(values, fill, where=np.isnan(values))
            values -= mean
            values /= scale
            out[start : start + block, : len(self.kept)] = values.T
        for place, index in enumerate(self.flagged, len(self.kept)):
            out[:, place] = np.isnan(arrays[index])
