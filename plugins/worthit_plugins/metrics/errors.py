"""Metrics for a target that is a number."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from worthit import InputError, option
from worthit.experiments import MeanMetric
from worthit.training import Array


class _Error(MeanMetric):
    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)


@dataclass(frozen=True)
class Rmse(_Error):
    """The root of the mean squared error, in the target's units."""

    name: ClassVar[str] = "rmse"
    title: ClassVar[str] = "RMSE"

    def per_row(self, truth: Array, predicted: Array) -> Array:
        return (predicted - truth) ** 2

    def finish(self, mean: Any) -> Any:
        return mean**0.5


@dataclass(frozen=True)
class Mae(_Error):
    """The mean absolute error, in the target's units."""

    name: ClassVar[str] = "mae"
    title: ClassVar[str] = "MAE"

    def per_row(self, truth: Array, predicted: Array) -> Array:
        return abs(predicted - truth)


@dataclass(frozen=True)
class Pinball(_Error):
    """The loss of a quantile: too low a prediction costs q for each unit, and too high a one 1 − q."""

    name: ClassVar[str] = "pinball"
    title: ClassVar[str] = "pinball loss"

    quantile: float = option(0.5, "The quantile, q.", above=0, below=1)

    def per_row(self, truth: Array, predicted: Array) -> Array:
        short = truth - predicted
        return short * (self.quantile - (short < 0))


@dataclass(frozen=True)
class PoissonDeviance(_Error):
    """The mean Poisson deviance, for counts.

    2 (y log(y / ŷ) − y + ŷ)

    A prediction under a millionth counts as that, so that a model which can go below zero still has a score.
    """

    name: ClassVar[str] = "poisson"
    title: ClassVar[str] = "Poisson deviance"

    def prepare(self, truth: Array, classes: Sequence[str]) -> Self:
        if (truth < 0).any():
            raise InputError(
                f"The metric poisson scores counts, but the target goes down to {truth.min():g}."
            )
        return self

    def per_row(self, truth: Array, predicted: Array) -> Array:
        from scipy.special import kl_div

        return 2 * kl_div(truth, predicted.clip(1e-6))
