from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class Adam(Rule):
    """Momentum, with each weight's step scaled by the size of its recent gradients.

    m ← β₁ m + (1 − β₁) g
    v ← β₂ v + (1 − β₂) g²
    w ← w − α m̂ / (√v̂ + ε), where m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ)
    """

    name: ClassVar[str] = "adam"
    slots: ClassVar[int] = 2
    default_lr: ClassVar[float | None] = 0.01

    beta1: float = option(0.9, "The share of the mean gradient that each step keeps.", at_least=0, below=1)
    beta2: float = option(0.999, "The same for the mean squared gradient.", at_least=0, below=1)
    epsilon: float = option(1e-8, "Keeps the division finite.", above=0)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        mean = self.beta1 * state[0] + (1 - self.beta1) * gradient
        square = self.beta2 * state[1] + (1 - self.beta2) * gradient * gradient
        # Both corrections are moved onto numbers that all weights share.
        spread = (1 - self.beta2**step) ** 0.5
        length = rate * spread / (1 - self.beta1**step)
        return weight - length * mean / (square**0.5 + self.epsilon * spread), (mean, square)
