"""Metrics of the class that is decided on."""

import math
from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.experiments import MeanMetric
from worthit.training import Array
from worthit_plugins.metrics.positive import OfPositives


@dataclass(frozen=True)
class Accuracy(MeanMetric):
    """The share of rows whose likeliest class is the true one."""

    name: ClassVar[str] = "accuracy"
    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    higher_is_better: ClassVar[bool] = True
    bounds: ClassVar[tuple[float, float]] = (0, 1)
    threshold: ClassVar[float] = 0.5

    def per_row(self, truth: Array, predicted: Array) -> Array:
        return (predicted.argmax(axis=1) == truth).astype(float)


@dataclass(frozen=True)
class F1(OfPositives):
    """The harmonic mean of precision and recall. With more than two classes, its mean over the classes."""

    name: ClassVar[str] = "f1"
    title: ClassVar[str] = "F1"
    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    higher_is_better: ClassVar[bool] = True
    bounds: ClassVar[tuple[float, float]] = (0, 1)
    threshold: ClassVar[float] = 0.5

    def score(self, truth: Array, predicted: Array, weights: Array | None = None) -> float:
        import numpy as np

        classes, truth, decided = predicted.shape[1], truth.astype(int), predicted.argmax(axis=1)
        weights = np.ones(len(truth)) if weights is None else weights
        right = np.bincount(truth, weights * (truth == decided), classes)
        either = np.bincount(truth, weights, classes) + np.bincount(decided, weights, classes)
        counted = either > 0
        if classes == 2 or self.positive is not None:
            counted &= np.arange(classes) == self.index
        return float(np.mean(2 * right[counted] / either[counted])) if counted.any() else math.nan


@dataclass(frozen=True)
class Cost(OfPositives, MeanMetric):
    """The mean price of the mistakes, with each row decided so that its expected price is least."""

    name: ClassVar[str] = "cost"
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)

    false_positive: float = option(1.0, "The price of calling a negative row positive.", above=0)
    false_negative: float = option(1.0, "The price of missing a positive row.", above=0)

    @property
    def threshold(self) -> float:
        return self.false_positive / (self.false_positive + self.false_negative)

    def per_row(self, truth: Array, predicted: Array) -> Array:
        called = predicted[:, self.index] > self.threshold
        is_positive = truth == self.index
        return self.false_positive * (called & ~is_positive) + self.false_negative * (is_positive & ~called)
