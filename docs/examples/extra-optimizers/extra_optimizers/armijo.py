from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from worthit import option
from worthit.training import Memory, Objective, Solver, Vector


@dataclass(frozen=True, kw_only=True)
class Armijo(Solver):
    """Gradient descent that halves each step until it lowers the cost enough.

    A step α is taken once J(w − α g) ≤ J(w) − c α ‖g‖². The next search starts from 2α.
    """

    name: ClassVar[str] = "armijo"

    c: float = option(0.1, "The share of the promised fall that a step must deliver.", above=0, below=1)

    def step(self, objective: Objective, parameters: Vector, memory: Memory) -> Vector | None:
        cost, gradient = objective(parameters)
        rate = 2 * float(memory.get("rate", 0.5))
        for _ in range(50):
            candidate = parameters - rate * gradient
            if objective(candidate)[0] <= cost - self.c * rate * (gradient @ gradient):
                memory["rate"] = np.array(rate)
                return candidate
            rate /= 2
        return None
