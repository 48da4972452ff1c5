"""An update rule for worthit. It is compiled into the training loop, and trains every model."""

from dataclasses import dataclass
from typing import ClassVar

from worthit import hookimpl, option
from worthit.training import Rule, Slots, Values

WORTHIT_API = 1


@dataclass(frozen=True, kw_only=True)
class MyPlugin(Rule):
    """Nesterov's momentum: a step along where the mean gradient is heading.

    v ← β v + (1 − β) g
    w ← w − α (β v + (1 − β) g)
    """

    name: ClassVar[str] = "my-plugin"
    slots: ClassVar[int] = 1

    beta: float = option(0.9, "The share of the mean gradient that each step keeps.", at_least=0, below=1)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        mean = self.beta * state[0] + (1 - self.beta) * gradient
        return weight - rate * (self.beta * mean + (1 - self.beta) * gradient), (mean,)


@hookimpl
def register_optimizers() -> list[type]:
    return [MyPlugin]
