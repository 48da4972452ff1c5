from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class Momentum(Rule):
    """Descent along a moving average of the gradients.

    v ← β v + (1 − β) g
    w ← w − α v
    """

    name: ClassVar[str] = "momentum"
    slots: ClassVar[int] = 1

    beta: float = option(0.9, "The share of the average that each step keeps.", at_least=0, below=1)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        velocity = self.beta * state[0] + (1 - self.beta) * gradient
        return weight - rate * velocity, (velocity,)
