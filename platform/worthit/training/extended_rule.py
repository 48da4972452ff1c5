"""The contracts of rules that need more than one weight's own gradient."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from worthit.training.aliases import Array, Memory, Shape, Slots, Values, Vector
from worthit.training.optimizer import Rule


class Context(NamedTuple):
    """What an `ExtendedRule` is told of a step."""

    # What `share` last returned.
    shared: tuple[float, ...]
    # This weight's λ / Σ weight: `gradient` includes penalty · weight.
    penalty: Values
    # The batch's share of all the training rows.
    fraction: float


@dataclass(frozen=True, kw_only=True)
class ExtendedRule(Rule, ABC):
    """A rule with any of these methods, each pure and compiled as `update` is. Every weight moves in every step.

    A step calls `visit` for each row, `terms` for each weight, `share` once, and then `update` or `update_matrix`.
    """

    # How many numbers the rule keeps for all weights together, and for each slope of each row. They start at 0.
    shared_slots: ClassVar[int] = 0
    row_slots: ClassVar[int] = 0
    is_elementwise: ClassVar[bool] = False

    @abstractmethod
    def update(  # type: ignore[override]
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float, context: Context
    ) -> tuple[Values, Slots]:
        """As `Rule.update`."""

    def initial_state(self, weight: Values) -> Slots:
        """The state before the first step."""
        return (0.0,) * self.slots

    def evaluation_weight(self, weight: Values, state: Slots) -> Values:
        """The weight that is scored and returned, if that is not the one at which gradients are taken."""
        return weight

    def terms(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float, context: Context
    ) -> Slots:
        """Numbers that are summed over all weights, for `share`."""
        return (0.0,)

    def share(self, shared: Slots, sums: Slots, rate: float, step: float) -> Slots:
        """The new shared numbers, from the old ones and the sums of `terms`."""
        return shared

    def visit(self, row: int, slope: Values, memory: Slots) -> tuple[Values, Slots]:
        """What stands for a row's gradient in the batch's mean, and what to remember of the row until next time.

        `slope` is the row's own gradient. For a linear model it is the slope by a score, of which the gradient is a
        fixed multiple, so the first result must be linear in `slope` and `memory`.
        """
        return slope, memory

    def initial_matrix_state(self, weight: Array) -> Slots:
        """The state of `update_matrix` before the first step: matrices, of any shapes."""
        return (0 * weight,) * self.slots

    def update_matrix(
        self, weight: Array, gradient: Array, state: Slots, rate: float, step: float, layer: int
    ) -> tuple[Array, Slots]:
        """If a rule has this, it takes the place of `update` for each matrix. `layer` counts the matrices from 0."""
        raise NotImplementedError

    @property
    def has_matrices(self) -> bool:
        return type(self).update_matrix is not ExtendedRule.update_matrix


@dataclass(frozen=True, kw_only=True)
class ForeignRule(Rule, ABC):
    """A rule whose steps another library takes."""

    is_elementwise: ClassVar[bool] = False

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        raise NotImplementedError

    @abstractmethod
    def stepping(
        self, parameters: Vector, shapes: Sequence[Shape], memory: Memory
    ) -> AbstractContextManager[Callable[[Vector, float], None]]:
        """Gives `step(gradient, rate)`, which changes `parameters` in place.

        When the block ends, `memory` holds all of its state, and as "evaluation" any other weights to score.
        """
