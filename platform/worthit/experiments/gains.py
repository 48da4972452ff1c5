"""Gains: the share of one loss that another is rid of, with its 90% interval."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from worthit.analysis import Level, row_losses
from worthit.experiments.held_out import HeldOut
from worthit.experiments.intervals import Score, margin, score
from worthit.experiments.metric import MeanMetric, Metric

# Trained on other rows, the same two models would differ by about this much more or less of their difference.
_REFIT_SPREAD = 0.15


class UsualLoss(MeanMetric):
    """Half the squared error of numbers, or the log-loss of classes."""

    name: ClassVar[str] = "loss"
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)

    def per_row(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return row_losses(truth, predicted)


@dataclass(frozen=True)
class Gain:
    """A share of the present loss that would go. It is negative where the loss would rise."""

    value: float
    low: float
    high: float

    @classmethod
    def of_fall(cls, fall: float, low: float, high: float) -> "Gain":
        """From the fall in the loss's logarithm, and the ends of its interval."""
        return cls(*(-math.expm1(min(-one, 50)) for one in (fall, low, high)))

    def times(self, factor: float) -> "Gain":
        return Gain(factor * self.value, factor * self.low, factor * self.high)

    def __str__(self) -> str:
        digits = 0 if max(abs(self.value), self.high) >= 0.1 else 1
        return f"{self.value:z.{digits}%} ({self.low:z.{digits}%} to {self.high:z.{digits}%})"


def loss_left(metric: Metric, value: float) -> float:
    """What a score has left to gain: itself if it is a loss, and otherwise its distance from the best there is."""
    top = metric.bounds[1]
    return top - value if metric.higher_is_better and top < math.inf else abs(value)


def level_of(metric: Metric, rows: HeldOut, predictions: np.ndarray) -> Level:
    """The loss over all the held-out rows, at which a learning curve ends. Drift is no part of its margin."""
    scored = replace(score(metric, rows, predictions), by_stretch=np.zeros(0))
    loss = loss_left(metric, scored.value)
    return Level(loss, (margin(scored, rows) or 0.0) / loss if loss else 0.0)


@np.errstate(all="ignore")
def gain_of(
    metric: Metric, rows: HeldOut, before: np.ndarray, after: np.ndarray, optimism: float = 0.0
) -> Gain:
    """From one set of predictions for these rows to another. `optimism` is added to the second's loss."""
    old, new = score(metric, rows, before), score(metric, rows, after)
    whole = loss_left(metric, old.value)
    if not whole > 0:
        return Gain(0.0, 0.0, 0.0)
    # What is left of each loss, as a share of the present one.
    sign = metric.as_loss(1.0) / whole
    ratio = max(1 + sign * (new.value - old.value) + optimism / whole, 1e-9)
    pulls = sign * ((new.by_block - new.value) / ratio - (old.by_block - old.value))
    stretches = np.log1p(sign * (new.by_stretch - old.value)) - np.log1p(sign * (old.by_stretch - old.value))
    fall = -math.log(ratio)
    reach = margin(Score(fall, pulls, np.zeros(1), stretches), rows, paired=True) or 0.0
    reach = math.hypot(reach, _REFIT_SPREAD * fall)
    return Gain.of_fall(fall, fall - reach, fall + reach)
