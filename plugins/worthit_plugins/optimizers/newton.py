from dataclasses import dataclass
from typing import ClassVar

from worthit.training import LinearModel, Memory, Objective, Vector
from worthit_plugins.optimizers.lbfgs import Lbfgs


@dataclass(frozen=True, kw_only=True)
class Newton(Lbfgs):
    """Newton's method for linear models, with the Hessian taken from a sample and corrected by L-BFGS.

    w ← w − α H⁻¹ g. It starts from the optimum of a sample. A model without a Hessian gets plain L-BFGS.
    """

    name: ClassVar[str] = "newton"

    def step(self, objective: Objective, parameters: Vector, memory: Memory) -> Vector | None:
        from worthit_plugins.optimizers import newton_step

        if not isinstance(objective.model, LinearModel):
            return super().step(objective, parameters, memory)
        return newton_step.step(objective, parameters, memory, self.pairs)
