"""The period that some times cover, whatever their unit."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Period:
    """It lasts `span` and ends at `now`, and a `day` is so long, all in the times' own unit."""

    now: float
    span: float
    day: float

    @classmethod
    def of(cls, times: np.ndarray | None) -> Self | None:
        """None if the times never differ. A few stray ones, such as a mistyped year, do not move it."""
        known = np.empty(0) if times is None else times[np.isfinite(times)]
        if not len(known):
            return None
        start, now = map(float, np.quantile(known, [0.002, 0.998], method="nearest"))
        now = float(known[known <= now + (now - start) / 10].max())
        if now == start:
            return None
        if now < 1e8:
            # These are no dates, so their unit is unknown. The whole is taken for a year.
            return cls(now, now - start, (now - start) / 365)
        # Since 1970 in seconds, or in a thousandth of that, and so on.
        return cls(now, now - start, _SECONDS_A_DAY * 1000.0 ** round(math.log(now / 1e9, 1000)))
