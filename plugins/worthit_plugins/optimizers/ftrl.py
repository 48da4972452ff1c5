from dataclasses import dataclass
from typing import ClassVar, Literal

from worthit import option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class Ftrl(Rule):
    """Follow the regularised leader (FTRL-Proximal): AdaGrad's steps, with an L1 penalty that makes exact zeros.

    n′ = n + g²
    z ← z + g − (√n′ − √n) w / α
    w ← −α (z − l1 sign z) / (β + √n′) where |z| > l1, and 0 elsewhere

    The state holds α z in place of z, which is the same at a constant α and stays right when α changes. The first
    step adds the starting weight to it, so a model that starts from random weights keeps them.
    """

    name: ClassVar[str] = "ftrl"
    slots: ClassVar[int] = 2
    default_lr: ClassVar[float | None] = 0.2

    batch_size: int | Literal["all"] = option(1, "Examples in each step.", at_least=1)
    l1: float = option(0.0, "A weight is 0 until the sum of its gradients passes this.", at_least=0)
    beta: float = option(1.0, "Damps the first steps of each weight.", above=0)

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        pull, before = state
        after = (before * before + gradient * gradient) ** 0.5
        pull = pull - (before == 0) * (pull == 0) * self.beta * weight
        pull = pull + rate * gradient - (after - before) * weight
        excess = abs(pull) - rate * self.l1
        return (excess > 0) * excess * (1.0 - 2.0 * (pull > 0)) / (self.beta + after), (pull, after)
