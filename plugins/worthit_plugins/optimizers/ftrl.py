from dataclasses import dataclass
from typing import ClassVar, Literal

from worthit import InputError, option
from worthit.training import Rule, Slots, Values


@dataclass(frozen=True, kw_only=True)
class Ftrl(Rule):
    """Follow the regularised leader (FTRL-Proximal): AdaGrad's steps, with an L1 penalty that makes exact zeros.

    n′ = n + g²
    z ← z + g − (√n′ − √n) w / α
    w ← −α (z − t l1 sign z) / (β + √n′) where |z| > t l1, and 0 elsewhere

    The threshold grows with the step t, so the result is the minimum of J + l1 ‖w‖₁ however many epochs are run.

    The state holds α z in place of z, which is the same at a constant α and stays right when α changes. The first
    step adds the starting weight to it, so a model that starts from random weights keeps them.
    """

    name: ClassVar[str] = "ftrl"
    slots: ClassVar[int] = 2
    default_lr: ClassVar[float | None] = 0.2

    batch_size: int | Literal["all"] = option(1, "Examples in each step.", at_least=1)
    l1: float = option(0.0, "Adds l1 ‖w‖₁ to the mean loss, as a lasso's alpha does. Try 0.001.", at_least=0)
    beta: float = option(1.0, "Damps the first steps of each weight.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.l1:
            if self.schedule in ("linear", "cosine") or self.c1:
                raise InputError("l1 needs a constant lr: the penalty would fade with the step size.")
            object.__setattr__(self, "schedule", "constant")

    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        pull, before = state
        after = (before * before + gradient * gradient) ** 0.5
        pull = pull - (before == 0) * (pull == 0) * self.beta * weight
        pull = pull + rate * gradient - (after - before) * weight
        excess = abs(pull) - rate * step * self.l1
        return (excess > 0) * excess * (1.0 - 2.0 * (pull > 0)) / (self.beta + after), (pull, after)
