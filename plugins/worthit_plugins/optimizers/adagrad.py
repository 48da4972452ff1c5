from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class AdaGrad(Rule):
    """Steps that shrink for each weight as its gradients add up; suits rare features.

    s ← s + g²
    w ← w − α g / (√s + ε)
    """

    name: ClassVar[str] = "adagrad"
    slots: ClassVar[int] = 1
    sparse_exact: ClassVar[bool] = True
    default_lr: ClassVar[float | None] = 0.2

    epsilon: float = option(1e-8, "Keeps the division finite.", above=0)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        squares = state[0] + gradient * gradient
        return weight - rate * gradient / (squares**0.5 + self.epsilon), (squares,)
