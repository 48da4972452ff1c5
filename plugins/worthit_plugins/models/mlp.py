from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from worthit import option
from worthit.training import Array, Batch, Generator, Source, Vector
from worthit_plugins.models.class_weight import ClassWeighted


@dataclass(frozen=True)
class Mlp(ClassWeighted):
    """A neural network with fully connected hidden layers.

    Each layer is a ← f(a W + b). The last has no f, and feeds the squared error or a softmax.
    """

    name: ClassVar[str] = "mlp"

    hidden: int = option(32, "Units in each hidden layer.", at_least=1, at_most=4096)
    layers: int = option(1, "Hidden layers.", at_least=1, at_most=16)
    activation: Literal["relu", "tanh"] = option("relu", "The function f of the hidden units.")
    l2: float = option(5.0, "λ in the penalty λ/2m ‖W‖² for m rows. It spares the biases.", at_least=0)

    def initial(self, source: Source, rng: Generator) -> Vector:
        from worthit_plugins.models import network

        return network.initial(self._sizes(source), rng)

    def penalty(self, source: Source) -> Vector:
        from worthit_plugins.models import network

        return self.l2 * network.is_weight(self._sizes(source))

    def loss_gradient(self, parameters: Vector, batch: Batch) -> tuple[float, Vector]:
        from worthit_plugins.models import network

        return network.loss_gradient(parameters, self._inner(batch.X.shape[1]), self.activation, batch)

    def predict(self, parameters: Vector, X: Any) -> Array:
        from worthit_plugins.models import network

        return network.predict(parameters, self._inner(X.shape[1]), self.activation, X)

    def _inner(self, n_features: int) -> list[int]:
        return [n_features, *[self.hidden] * self.layers]

    def _sizes(self, source: Source) -> list[int]:
        return [*self._inner(source.n_features), source.n_classes or 1]
