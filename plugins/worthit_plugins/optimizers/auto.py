from dataclasses import dataclass
from typing import ClassVar

from worthit.training import LinearModel, Model, Optimizer, Source
from worthit_plugins.optimizers.adam import Adam
from worthit_plugins.optimizers.descent import Stochastic
from worthit_plugins.optimizers.lbfgs import Lbfgs
from worthit_plugins.optimizers.newton import Newton


@dataclass(frozen=True, kw_only=True)
class AutoOptimizer(Optimizer):
    """Picks the fastest way to the optimum for the model and the data's shape.

    Linear models get `newton`, or `sgd` when only a pass or two over streamed data is allowed. Other models get
    `adam`, or `lbfgs` when there are too few rows for many batches.
    """

    name: ClassVar[str] = "auto"

    def choose(self, model: Model, source: Source, epochs: int | None) -> Optimizer:
        if isinstance(model, LinearModel):
            few_passes = not source.in_memory and epochs is not None and epochs <= 2
            return Stochastic(patience=self.patience) if few_passes else Newton(patience=self.patience)
        if source.n_rows < 500:
            return Lbfgs(patience=self.patience, tol=1e-6)
        return Adam(patience=self.patience, batch_size=64 if source.n_rows < 20_000 else 256)
