import math
from dataclasses import dataclass
from typing import ClassVar

from worthit import analysis
from worthit.experiments import MeanMetric
from worthit.training import Array


@dataclass(frozen=True)
class LogLoss(MeanMetric):
    """The mean of −log of the probability that was given to the true class."""

    name: ClassVar[str] = "log-loss"
    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)

    def per_row(self, truth: Array, predicted: Array) -> Array:
        return analysis.row_losses(truth, predicted)
