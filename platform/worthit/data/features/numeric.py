"""Features from numbers and dates: (x − mean) / deviation, with the median for a missing x and a flag that says so."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from worthit.data.features.arrays import DATE_PARTS, Arrays
from worthit.data.features.moments import Moments
from worthit.data.parsing.columns import Column
from worthit.errors import InputError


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
            for part in {"number": [""], "date": DATE_PARTS}.get(column.kind, ())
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

    def write(self, columns: Sequence[Column], cells: Arrays, out: np.ndarray) -> None:
        """Fills the first columns of a matrix, one for each name."""
        arrays, standardise = cells.measures(columns), _standardise
        fill, mean, scale = self._settings
        rows = cells.row_numbers
        if out.dtype == np.float32:
            # Only large tables are float32, and they repay loading the compiler.
            from worthit.data.features.kernels import standardise
        # Block by block, so that the turn from columns to rows happens in the processor's cache.
        # The odd 16 keeps the block's lines from sharing cache sets.
        step = max(512, 2**17 // max(1, len(self.kept))) // 32 * 32 + 16
        starts = range(rows[0], rows[-1] + 1 + step, step) if self.kept and rows.size else range(0)
        for start, (first, last) in zip(starts, pairwise(rows.searchsorted(starts)), strict=False):
            block = np.array([arrays[index][start : start + step] for index in self.kept])
            standardise(block, rows[first:last] - start, fill, mean, scale, out[first:last])
        for place, index in enumerate(self.flagged, len(self.kept)):
            out[:, place] = np.isnan(arrays[index].take(rows))

    @cached_property
    def _settings(self) -> np.ndarray:
        return np.array([self.fill, self.mean, self.scale])


def _standardise(
    block: np.ndarray,
    rows: np.ndarray,
    fill: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
) -> None:
    values = block.take(rows, axis=1).astype(np.float64, copy=False)
    np.copyto(values, fill[:, None], where=np.isnan(values))
    values -= mean[:, None]
    values /= scale[:, None]
    out[:, : len(block)] = values.T
