from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class RmsProp(Rule):
    """Each weight's step is divided by the size of its recent gradients.

    v ← ρ v + (1 − ρ) g²
    w ← w − α g / (√v + ε)
    """

    name: ClassVar[str] = "rmsprop"
    slots: ClassVar[int] = 1
    default_lr: ClassVar[float | None] = 0.01

    rho: float = option(0.99, "The share of the mean square that each step keeps.", at_least=0, below=1)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        square = self.rho * state[0] + (1 - self.rho) * gradient * gradient
        return weight - rate * gradient / (square**0.5 + 1e-8), (square,)
