"""Forecasts a learning curve. With V the validation loss and M the largest size measured,

    log V(kM) = log V(M) − s (1 − k^−c) / c

so s is the curve's slope at M on logarithmic axes, and c is how fast that slope fades. Every pair (s, c) on a
grid is weighted by how well it explains the measured falls from one size to the next, and by the gap between
the two losses. Where the training loss rises to meet the validation loss, as a linear model's does, the gap says
closely how much is left. Where it does not, as with boosted trees, the gap says little, and the slope lasts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, stdtrit

from worthit.analysis.curve import CurvePoint, Level

_Z90 = 1.645
_SLOPES = np.geomspace(1e-4, 4, 72)[:, None]
_FADES = np.geomspace(0.1, 2, 16)[None, :]
_SMALLEST_LOSS = 1e-300
_WIDEST_GAP = 3.0
# The standard error of a fall that was measured only once.
_UNREPEATED_ERROR = 0.02


@dataclass(frozen=True)
class Forecast:
    """The validation loss expected with this many training rows, and its 90% interval."""

    rows: int
    loss: float
    low: float
    high: float
    # What the rows beyond those at hand would cost, if a cost per example was given.
    price: float | None = None


class Forecaster:
    """What a measured curve says of other sizes."""

    def __init__(self, points: Sequence[CurvePoint], level: Level | None = None) -> None:
        self.points, self.level = points, level
        self.last = points[-1]
        falls, errors = np.array([_fall(*pair) for pair in pairwise(points)]).T
        sizes = np.array([point.rows for point in points]) / self.last.rows
        # Many models learn nothing from the smallest subsets, and that flat start says nothing of what follows.
        first = max(min(int((falls / np.diff(np.log(sizes))).argmax()), len(falls) - 3), 0)
        gap, closing = _gap(points)
        log_weights = _log_fit(sizes[first:], falls[first:], errors[first:]) + _log_prior(gap, closing)
        # The validation loss does not fall below a training loss that is rising towards it.
        self._largest_fall = 0.9 * gap if closing > 0.5 and gap > 0 else math.inf
        self._weights = np.exp(log_weights - log_weights.max())
        self._weights /= self._weights.sum()

        rise = -falls[-2:].sum()
        self.is_rising = bool(rise > max(0.02, 3 * math.hypot(*errors[-2:])))
        # Other training rows would have given another loss; and what no falling curve explains may go on.
        self._luck = math.hypot(1.7 * math.sqrt(np.mean(errors[-2:] ** 2)), max(rise, 0), 0.005)

    def at(self, rows: int) -> Forecast:
        """The forecast. Within the measured sizes it is read off the curve."""
        multiple = rows / self.last.rows
        if multiple >= 1:
            fall, doubt = self._fall_to(multiple)
            # A loss that a few rows dominate has a wide margin, and other rows will more often than not do better.
            fall += 2 * (1 - 1 / multiple) * (self.level.margin / _Z90) ** 2 if self.level else 0.0
            loss = self.last.validation_loss * math.exp(-fall)
            noise = math.hypot(doubt, self._luck, self._validation_error(self.last, multiple))
        else:
            sizes = np.log([point.rows for point in self.points])
            losses = np.log([max(point.validation_loss, _SMALLEST_LOSS) for point in self.points])
            spreads = [self._validation_error(point, 1) for point in self.points]
            loss = math.exp(np.interp(math.log(rows), sizes, losses))
            noise = math.hypot(self._luck, np.interp(math.log(rows), sizes, spreads))
        reach = math.exp(min(_Z90 * noise, 50))
        return Forecast(rows, loss, loss / reach, loss * reach)

    def fall(self, start: int, end: int) -> tuple[float, float, float]:
        """Of log V from `start` rows to `end`, on the same validation rows, with the ends of its 90% interval.

        More rows seldom do harm, so the interval reaches further up than down.
        """
        (first, first_doubt), (second, second_doubt) = (
            self._fall_to(rows / self.last.rows) for rows in (start, end)
        )
        fall, doubt, luck = second - first, _Z90 * (second_doubt - first_doubt), _Z90 * self._luck
        down = fall * -math.expm1(-abs(doubt) / fall) if fall > 0 else 0.0
        return fall, fall - math.hypot(down, luck / 2), fall + math.hypot(doubt, luck)

    def chance_of_gain(self, share: float, start: int, end: int) -> float:
        """The probability that going from `start` rows to `end` lowers the expected loss by this share or more."""
        falls = np.maximum(self._falls(end / self.last.rows) - self._falls(start / self.last.rows), 1e-12)
        return float((self._weights * ndtr((np.log(falls) - math.log(-math.log1p(-share))) / 0.35)).sum())

    def _fall_to(self, multiple: float) -> tuple[float, float]:
        """The mean fall of log V, and its standard deviation, with an allowance for curves of other shapes."""
        falls = self._falls(multiple)
        mean = float((self._weights * falls).sum())
        return mean, math.sqrt((self._weights * (falls - mean) ** 2).sum() + (0.4 * mean) ** 2)

    def _falls(self, multiple: float) -> np.ndarray:
        return np.minimum(_fall_along(multiple), self._largest_fall)

    def _validation_error(self, point: CurvePoint, multiple: float) -> float:
        """How far the loss on a grown data set's validation rows may lie from that on today's."""
        if self.level:
            return self.level.margin / _Z90
        repeats = len(point.by_repeat)
        if repeats < 2 or point.validation_loss <= 0:
            return 0.0
        # Past five, repeats come round to validation rows that were used before.
        folds = min(repeats, 5)
        variance = 1 / folds + 1 / multiple - 2 / (folds * multiple)
        few_repeats = stdtrit(repeats - 1, 0.95) / _Z90
        return float(point.validation_spread / point.validation_loss * math.sqrt(variance) * few_repeats)


def _fall(smaller: CurvePoint, larger: CurvePoint) -> tuple[float, float]:
    """The fall of log V from one size to the next, and its standard error. Pairing cancels the validation rows."""
    pairs = [
        (loss, larger.by_repeat[repeat])
        for repeat, loss in smaller.by_repeat.items()
        if repeat in larger.by_repeat
    ] or [(smaller.validation_loss, larger.validation_loss)]
    falls = -np.diff(np.log(np.maximum(pairs, _SMALLEST_LOSS)))[:, 0]
    return falls.mean(), falls.std(ddof=1) / math.sqrt(len(falls)) if len(falls) > 1 else _UNREPEATED_ERROR


def _fall_along(multiple: float) -> np.ndarray:
    return _SLOPES * (1 - multiple**-_FADES) / _FADES


def _log_fit(sizes: np.ndarray, falls: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Small sizes count for less, since real curves change their shape."""
    total = np.zeros((_SLOPES.size, _FADES.size))
    for (smaller, larger), fall, error in zip(pairwise(sizes), falls, errors, strict=True):
        expected = _fall_along(larger) - _fall_along(smaller)
        misfit = (0.2 - 0.25 * math.log(larger)) * expected
        total += _log_student(fall - expected, np.sqrt((1.25 * error) ** 2 + misfit**2 + 1e-8))
    return total


def _gap(points: Sequence[CurvePoint]) -> tuple[float, float]:
    """log(validation / training loss), or NaN; and from 0 to 1, how surely the training loss is closing that gap."""
    recent, last = points[-5:], points[-1]
    train = np.array([point.train_loss for point in recent])
    if not (np.isfinite(train).all() and last.validation_loss > 0):
        return math.nan, 0.0
    logs = np.log(np.maximum(train / last.validation_loss, math.exp(-_WIDEST_GAP)))
    gap, rise = max(-logs[-1], 0.0), np.polyfit(np.log([point.rows for point in recent]), logs, 1)[0]
    return float(gap), float(np.clip(3 * rise / (gap + 0.03), 0, 1))


def _log_prior(gap: float, closing: float) -> np.ndarray:
    """These constants, like the others in this file, are rounded from a fit to the backtest's tuning tables."""
    slope, doubt, fade = 0.08, 1.5, 0.55
    if not math.isnan(gap):
        slope, doubt, fade = (0.2 + 0.2 * closing) * (gap + 0.02), 0.7 - 0.4 * closing, 0.15 + 0.65 * closing
    return _log_student(np.log(_SLOPES / slope), doubt) - 0.5 * (np.log(_FADES / fade) / 0.35) ** 2


def _log_student(residual: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """Student's density with 4 degrees of freedom, so that one odd point does not decide."""
    return -2.5 * np.log1p((residual / scale) ** 2 / 4) - np.log(scale)
