"""Gradient descent: w ← w − α g. The three kinds differ only in how many examples make up g."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from worthit import option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class MiniBatch(Rule):
    """Gradient descent with one step for each few examples."""

    name: ClassVar[str] = "minibatch"
    sparse_exact: ClassVar[bool] = True

    batch_size: int | Literal["all"] = option(10, "Examples in each step.", at_least=1)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        return weight - rate * gradient, state


@dataclass(frozen=True, kw_only=True)
class Stochastic(MiniBatch):
    """Stochastic gradient descent: shuffle, then one step for each example."""

    name: ClassVar[str] = "sgd"

    batch_size: int = field(default=1, init=False)


@dataclass(frozen=True, kw_only=True)
class FullBatch(MiniBatch):
    """Batch gradient descent: each step uses every example."""

    name: ClassVar[str] = "batch"

    batch_size: Literal["all"] = field(default="all", init=False)
