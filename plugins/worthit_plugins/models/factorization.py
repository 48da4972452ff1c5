"""Matrix factorization: the single cost over user factors and item factors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import option
from worthit.training import Batch, Model, Source

if TYPE_CHECKING:
    from worthit.training import Array, CompiledRule, Generator, Shape, Steps, Vector

# The curvature that one example is allowed for. It is far above the real one, which keeps stochastic steps quiet.
_EXAMPLE_CURVATURE = 25.0


@dataclass(frozen=True)
class Factorization(Model):
    """The product of a user's vector and an item's, for the `joint` recommender.

        J = ½ Σ (θⱼ·xᵢ − y)² + λ/2 Σ‖θⱼ‖² + λ/2 Σ‖xᵢ‖²

    The parameters are a matrix with one vector a row. A row of X holds two row numbers: a user's, and an item's.
    """

    name: ClassVar[str] = "factorization"
    tasks: ClassVar[tuple[str, ...]] = ()

    rank: int = option(16, "Numbers in each vector.", at_least=1)
    reg: float = option(0.0, "λ.", at_least=0)

    def initial(self, source: Source, rng: Generator) -> Vector:
        return rng.normal(0, 0.1, self.parameter_shapes(source)[0]).ravel()

    def parameter_shapes(self, source: Source) -> list[Shape]:
        return [(1 + max(int(shard.load().X.max()) for shard in source.shards()), self.rank)]

    def penalty(self, source: Source) -> float:
        return self.reg

    def predict(self, parameters: Vector, X: Any) -> Array:
        from worthit_plugins.models import factorization_kernels

        return factorization_kernels.products(parameters.reshape(-1, self.rank), X)

    def loss(self, parameters: Vector, batch: Batch) -> float:
        errors = self.predict(parameters, batch.X) - batch.y
        return float((errors**2 if batch.weights is None else batch.weights * errors**2).sum()) / 2

    def loss_gradient(self, parameters: Vector, batch: Batch) -> tuple[float, Vector]:
        from worthit_plugins.models import factorization_kernels

        return factorization_kernels.loss_gradient(parameters.reshape(-1, self.rank), batch)

    def safe_rate(self, parameters: Vector, sample: Batch, batch_size: int, penalty: Vector) -> float:
        """In a large batch the busiest vector sets the limit, as it gets the sum of many examples' gradients."""
        import numpy as np

        busiest = np.bincount(sample.X.ravel()).max() / len(sample)
        return float(1 / ((_EXAMPLE_CURVATURE + self.reg) / batch_size + 2 * busiest))

    def example(self) -> Source:
        import numpy as np

        from worthit.training import ArraySource

        users, items = np.divmod(np.arange(96), 8)
        vectors = np.random.default_rng(0).standard_normal((20, 2))
        ratings = np.sum(vectors[users] * vectors[12 + items], axis=1)
        return ArraySource(Batch(np.column_stack([users, 12 + items]), ratings / ratings.std()))

    def compiled_steps(self, rule: CompiledRule) -> Callable[[Steps], None]:
        from worthit_plugins.models import factorization_kernels

        return factorization_kernels.stepper(rule, self.rank)
