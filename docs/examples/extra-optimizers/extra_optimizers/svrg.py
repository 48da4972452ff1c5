from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Memory, Objective, Solver, Vector


@dataclass(frozen=True, kw_only=True)
class Svrg(Solver):
    """Stochastic variance-reduced gradient: mini-batch steps whose noise dies out near the optimum.

    Each step fixes an anchor a, then for each batch B takes w ← w − α (g_B(w) − g_B(a) + g(a)).
    """

    name: ClassVar[str] = "svrg"
    default_steps: ClassVar[int] = 50

    lr: float | None = option(None, "Step size. By default it is chosen from the data.", above=0)
    batch_size: int = option(64, "Examples in each inner step.", at_least=1)

    def step(self, objective: Objective, parameters: Vector, memory: Memory) -> Vector:
        anchor, full = parameters, objective(parameters)[1]
        rate = self.lr or objective.safe_rate(anchor, self.batch_size) / 2
        for batch in objective.batches(self.batch_size):
            change = objective.on(batch, parameters)[1] - objective.on(batch, anchor)[1]
            parameters = parameters - rate * len(batch) / self.batch_size * (change + full)
        return parameters
