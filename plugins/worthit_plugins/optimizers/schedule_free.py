from dataclasses import dataclass
from typing import ClassVar, Literal

from worthit import option
from worthit.training import Context, ExtendedRule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class ScheduleFree(ExtendedRule):
    """Schedule-Free AdamW: averaging takes the place of both momentum and a falling step size.

    From Defazio et al., "The Road Less Scheduled". Gradients are taken at y, and x is scored and returned.

    y = (1 − β₁) z + β₁ x
    z ← z − α (g / (√v̂ + ε) + λ y), with Adam's v̂
    x ← (1 − c) x + c z, where c = A² / Σ A², and A is the largest α so far
    """

    name: ClassVar[str] = "schedule-free"
    slots: ClassVar[int] = 2
    shared_slots: ClassVar[int] = 2
    default_lr: ClassVar[float | None] = 0.02

    schedule: Literal["auto", "constant", "linear", "cosine"] = option("constant", "It needs none.")
    beta1: float = option(0.9, "How near the average the gradients are taken.", above=0, at_most=1)
    beta2: float = option(
        0.999, "The share of the mean squared gradient that each step keeps.", at_least=0, below=1
    )
    epsilon: float = option(1e-8, "Keeps the division finite.", above=0)
    weight_decay: float = option(0.0, "λ.", at_least=0)

    def initial_state(self, weight: Values) -> Slots:
        return weight, 0.0

    def evaluation_weight(self, weight: Values, state: Slots) -> Values:
        return (weight - (1 - self.beta1) * state[0]) / self.beta1

    def share(self, shared: Slots, sums: Slots, rate: float, step: float) -> Slots:
        largest = max(shared[0], rate * rate)
        return largest, shared[1] + largest

    def update(  # type: ignore[override]
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float, context: Context
    ) -> tuple[Values, Slots]:
        z, c = state[0], context.shared[0] / (context.shared[1] + 1e-29)
        square = self.beta2 * state[1] + (1 - self.beta2) * gradient * gradient
        spread = (1 - self.beta2**step) ** 0.5
        move = rate * (spread * gradient / (square**0.5 + self.epsilon * spread) + self.weight_decay * weight)
        # The new y, with x eliminated.
        return weight + c * (z - weight) - (1 - self.beta1 * (1 - c)) * move, (z - move, square)
