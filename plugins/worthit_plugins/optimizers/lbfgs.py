from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Memory, Objective, Solver, Vector


@dataclass(frozen=True, kw_only=True)
class Lbfgs(Solver):
    """Limited-memory BFGS, with a line search.

    w ← w − α H g, where H estimates the inverse Hessian from how the gradient changed over the last few steps.
    """

    name: ClassVar[str] = "lbfgs"

    pairs: int = option(10, "How many past steps the estimate uses.", at_least=1, at_most=100)

    def step(self, objective: Objective, parameters: Vector, memory: Memory) -> Vector | None:
        from worthit_plugins.optimizers import quasi_newton

        gradient = objective(parameters)[1]
        direction = quasi_newton.direction(gradient, memory)
        return quasi_newton.advance(objective, parameters, direction, memory, self.pairs)
