from dataclasses import dataclass
from typing import ClassVar, Literal

from worthit import option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class Online(Rule):
    """One step for each example, with a step size for each weight that shrinks but never dies out.

    s ← (1 − 1 / memory) s + g²
    w ← w − α g / √(prior + s)

    The prior keeps the first steps of a rare feature small. Forgetting lets a weight keep following the data.
    """

    name: ClassVar[str] = "online"
    slots: ClassVar[int] = 1
    default_lr: ClassVar[float | None] = 0.1

    batch_size: int | Literal["all"] = option(1, "Examples in each step.", at_least=1)
    prior: float = option(1.0, "Damps the first steps of each weight.", above=0)
    memory: float = option(1e6, "Steps after which a weight's old gradients fade.", at_least=1)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        squares = (1.0 - 1.0 / self.memory) * state[0] + gradient * gradient
        return weight - rate * gradient / (self.prior + squares) ** 0.5, (squares,)
