from dataclasses import dataclass
from typing import ClassVar, Literal

from worthit import option
from worthit.training import Context, ExtendedRule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class Saga(ExtendedRule):
    """Stochastic descent that remembers each row's last gradient, and so reaches the optimum at a constant step size.

    From Defazio, Bach and Lacoste-Julien, "SAGA: A Fast Incremental Gradient Method". The memory starts at 0.

    w ← w − α (gᵢ − mᵢ + the mean of all m + the penalty's gradient)
    mᵢ ← gᵢ
    """

    name: ClassVar[str] = "saga"
    slots: ClassVar[int] = 1
    row_slots: ClassVar[int] = 1

    batch_size: int = option(1, "Examples in each step.", at_least=1)
    schedule: Literal["auto", "constant", "linear", "cosine"] = option("constant", "It needs none.")

    def visit(self, row: int, slope: Values, memory: Slots) -> tuple[Values, Slots]:
        return slope - memory[0], (slope,)

    def update(  # type: ignore[override]
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float, context: Context
    ) -> tuple[Values, Slots]:
        mean, change = state[0], gradient - context.penalty * weight
        return weight - rate * (gradient + mean), (mean + context.fraction * change,)
