"""A metric for worthit. It ranks trials, and gets its intervals and ties from the platform."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from worthit import hookimpl, option
from worthit.experiments import MeanMetric

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin(MeanMetric):
    """The mean error as a share of the true value."""

    name: ClassVar[str] = "my-plugin"
    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    higher_is_better: ClassVar[bool] = False
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)

    floor: float = option(1e-6, "A true value that is nearer to zero counts as this.", above=0)

    def per_row(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.asarray(np.abs(predicted - truth) / np.maximum(np.abs(truth), self.floor))


@hookimpl
def register_metrics() -> list[type]:
    return [MyPlugin]
