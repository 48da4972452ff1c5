"""Where a value lies along an axis of a picture, and which values are labelled."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike

from worthit.reporting.charts import Axis

_MARGIN, _FAR = 0.03, 30


class Scale:
    """From the pixel `start` to `end`. Below the least of the positive `values`, a logarithmic axis is linear."""

    def __init__(self, axis: Axis, start: float, end: float, values: Sequence[np.ndarray] = ()) -> None:
        assert axis.low is not None
        assert axis.high is not None
        self.axis, self.start, self.end = axis, start, end
        self.low, self.high = axis.low, axis.high
        if self.high <= self.low:
            self.low, self.high = self.low - abs(self.low) / 20, self.low + (abs(self.low) / 20 or 1)
        self.least = (
            self.low
            if self.low > 0
            else min([self.high, *(one[one > 0].min(initial=self.high) for one in values)])
        )

    def at(self, values: ArrayLike) -> np.ndarray:
        low, high = self._warped([self.low, self.high])
        shares = _MARGIN + (1 - 2 * _MARGIN) * (self._warped(values) - low) / (high - low)
        return self.start + (self.end - self.start) * np.clip(shares, -_FAR, _FAR)

    def ticks(self, room: int) -> dict[float, str]:
        """Round values, about as many as there is room for."""
        ticks: list[float] = []
        if self.axis.log and (span := math.log10(self.high / self.least)) > 0.7:
            leads = (1, 2, 5) if 3 * span <= room or span < 1.3 else (1, 3) if 2 * span <= room else (1,)
            first, last = math.floor(math.log10(self.least)), math.ceil(math.log10(self.high))
            powers = range(first, last + 1, math.ceil(span / room))
            ticks = [tick for power in powers for lead in leads if (tick := lead * 10.0**power) >= self.least]
            ticks += [0.0] * (self.low == 0)
        else:
            rough = (self.high - self.low) / room
            decade = 10.0 ** math.floor(math.log10(rough))
            step = next(decade * size for size in (1, 2, 5, 10, 20) if decade * size >= rough)
            ticks = [(math.ceil(self.low / step - 1e-9) + count) * step for count in range(room + 1)]
        return {
            tick: self._written(tick) for tick in ticks if tick <= self.high + 1e-9 * (self.high - self.low)
        }

    def _warped(self, values: ArrayLike) -> np.ndarray:
        values = np.asarray(values, float)
        if not self.axis.log:
            return values
        return np.log(np.maximum(values, 1e-300)) if self.low > 0 else np.arcsinh(2 * values / self.least)

    def _written(self, value: float) -> str:
        if self.axis.unit == "dates":
            moment = datetime(1970, 1, 1) + timedelta(seconds=value)
            return f"{moment:%Y-%m-%d}" if self.high - self.low > 5 * 86400 else f"{moment:%d %b %H:%M}"
        if self.axis.unit:
            return f"{value * (100 if self.axis.unit == '%' else 1):.6g}{self.axis.unit}"
        for size, suffix in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
            if abs(value) >= size:
                return f"{value / size:.7g}{suffix}" if suffix else f"{value:.4g}"
        return f"{value:.6g}"
