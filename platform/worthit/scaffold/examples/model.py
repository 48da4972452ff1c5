"""A model for worthit. Any optimizer trains it, and any executor sums its gradient."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from worthit import hookimpl, option
from worthit.training import Array, Batch, Generator, Model, Source, Vector

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin(Model):
    """Linear regression that outliers cannot drag far.

    With r = w·x + b − y, the cost is δ² (√(1 + r²/δ²) − 1): ½ r² for a small error, and linear for a large one.
    """

    name: ClassVar[str] = "my-plugin"
    tasks: ClassVar[tuple[str, ...]] = ("regression",)

    delta: float = option(1.0, "δ, in standard deviations of the target.", above=0)

    def initial(self, source: Source, rng: Generator) -> Vector:
        return np.zeros(source.n_features + 1)

    def predict(self, parameters: Vector, X: Any) -> Array:
        return np.asarray(X @ parameters[:-1] + parameters[-1])

    def loss_gradient(self, parameters: Vector, batch: Batch) -> tuple[float, Vector]:
        weights = np.ones(len(batch)) if batch.weights is None else batch.weights
        errors = self.predict(parameters, batch.X) - batch.y
        roots = np.sqrt(1 + (errors / self.delta) ** 2)
        slopes = weights * errors / roots
        return float(self.delta**2 * (weights @ (roots - 1))), np.append(batch.X.T @ slopes, slopes.sum())


@hookimpl
def register_models() -> list[type]:
    return [MyPlugin]
