from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Context, ExtendedRule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class Prodigy(ExtendedRule):
    """Adam that finds its own step size d, from how far the weights have come.

    From Mishchenko and Defazio, "Prodigy: An Expeditiously Adaptive Parameter-Free Learner".

    m ← β₁ m + (1 − β₁) d g
    v ← β₂ v + (1 − β₂) d² g²
    r ← √β₂ r + α d² ⟨g, w₀ − w⟩
    s ← √β₂ s + α d² g
    d′ = max(d, r / ‖s‖₁)
    w ← w − α d (m / (√v + d′ ε) + λ w)
    """

    name: ClassVar[str] = "prodigy"
    slots: ClassVar[int] = 4
    shared_slots: ClassVar[int] = 3
    default_lr: ClassVar[float | None] = 1.0

    beta1: float = option(0.9, "The share of the mean gradient that each step keeps.", at_least=0, below=1)
    beta2: float = option(0.999, "The same for the mean squared gradient.", at_least=0, below=1)
    epsilon: float = option(1e-8, "Keeps the division finite.", above=0)
    d0: float = option(1e-6, "The first d, which should be too small.", above=0)
    weight_decay: float = option(0.0, "λ.", at_least=0)

    def initial_state(self, weight: Values) -> Slots:
        return 0.0, 0.0, 0.0, weight

    def terms(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float, context: Context
    ) -> Slots:
        d = max(context.shared[1], self.d0)
        pull = rate * d * d * gradient
        return pull * (state[3] - weight), abs(self.beta2**0.5 * state[2] + pull)

    def share(self, shared: Slots, sums: Slots, rate: float, step: float) -> Slots:
        d, r = max(shared[1], self.d0), self.beta2**0.5 * shared[2] + sums[0]
        return d, max(d, r / sums[1]) if sums[1] > 0 else d, r

    def update(  # type: ignore[override]
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float, context: Context
    ) -> tuple[Values, Slots]:
        d, next_d, _ = context.shared
        mean = self.beta1 * state[0] + (1 - self.beta1) * d * gradient
        square = self.beta2 * state[1] + (1 - self.beta2) * d * d * gradient * gradient
        s = self.beta2**0.5 * state[2] + rate * d * d * gradient
        move = mean / (square**0.5 + next_d * self.epsilon) + self.weight_decay * weight
        return weight - rate * d * move, (mean, square, s, state[3])
