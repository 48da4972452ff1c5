"""Features from numbers and dates: (x − mean) / deviation, with the median for a missing x and a flag that says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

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


def median_of(values: np.ndarray) -> float:
    """Of those that are not NaN; of a long array, from an even spread of them."""
    known = values[~gaps] if (gaps := np.isnan(values)).any() else values
    if not known.size:
        return 0.0
    # Several times as fast as `np.median`, above all where values repeat.
    spread = np.sort(known[:: known.size // 50_000 + 1])
    return float(spread[(spread.size - 1) // 2]) / 2 + float(spread[spread.size // 2]) / 2


@dataclass(frozen=True)
class Moments:
    """Of several arrays at once. Those of two sets of rows add up; the median of the sum is an average of theirs."""

    rows: int
    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    median: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, arrays: Iterator[np.ndarray], rows: int) -> "Moments":
        described = []
        for array in arrays:
            gaps = np.isnan(array)
            known = array[~gaps] if gaps.any() else array
            if not known.size:
                described.append((0, 0.0, 0.0, 0.0, np.inf, -np.inf))
                continue
            with np.errstate(over="ignore", invalid="ignore"):
                mean = known.mean(dtype=np.float64)
                centred = np.subtract(known, mean, dtype=np.float64)
                squares = np.square(centred, out=centred).sum()
            described.append((known.size, mean, squares, median_of(known), known.min(), known.max()))
        return cls(rows, *np.array(described, np.float64).reshape(-1, 6).T)

    # What overflows here is refused by name when the features are fitted.
    @np.errstate(over="ignore", invalid="ignore")
    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share = other.count / np.maximum(count, 1)
        gap = other.mean - self.mean
        return Moments(
            self.rows + other.rows,
            count,
            self.mean + share * gap,
            self.squares + other.squares + self.count * share * gap**2,
            self.median + share * (other.median - self.median),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def filled(self) -> tuple[np.ndarray, np.ndarray]:
        """The means and deviations once the median stands in for what is missing."""
        missing = self.rows - self.count
        whole = self + Moments(0, missing, self.median, 0 * missing, self.median, self.low, self.high)
        return whole.mean, np.sqrt(whole.squares / max(1, self.rows))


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
        kept = np.flatnonzero((moments.high > moments.low) & (scale > 0)).tolist()
        gappy = np.flatnonzero((moments.count > 0) & (moments.count < moments.rows)).tolist()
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
