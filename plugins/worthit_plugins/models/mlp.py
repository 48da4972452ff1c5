import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal

from worthit import InputError, option
from worthit.training import Array, Batch, CompiledGradient, Generator, Shape, Source, Steps, Vector
from worthit_plugins.models.class_weight import ClassWeighted


@dataclass(frozen=True)
class Mlp(ClassWeighted):
    """A neural network with fully connected hidden layers.

    Each layer is a ← f(a W + b). The last has no f, and feeds the squared error or a softmax.
    """

    name: ClassVar[str] = "mlp"

    hidden: int = option(32, "Units in each hidden layer.", at_least=1, at_most=4096)
    layers: int = option(1, "Hidden layers.", at_least=1, at_most=16)
    widths: str | None = option(None, "Units in each layer, such as 128x64, in place of hidden and layers.")
    activation: Literal["relu", "tanh"] = option("relu", "The function f of the hidden units.")
    l2: float = option(5.0, "λ in the penalty λ/2m ‖W‖² for m rows. It spares the biases.", at_least=0)

    def __post_init__(self) -> None:
        if self.widths is None:
            return
        if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){0,15}", self.widths) or max(self._inner(0)) > 4096:
            raise InputError(
                f"widths must be like 128x64: up to 16 numbers from 1 to 4,096. Got {self.widths!r}."
            )

    def parameter_shapes(self, source: Source) -> list[Shape]:
        return [shape for layer in pairwise(self._sizes(source)) for shape in (layer, layer[1:])]

    def initial(self, source: Source, rng: Generator) -> Vector:
        from worthit_plugins.models import network

        return network.initial(self._sizes(source), rng) * (1.0 - self.bias_mask(source))

    def penalty(self, source: Source) -> Vector:
        return self.l2 * (1.0 - self.bias_mask(source))  # type: ignore[return-value]

    def loss_gradient(self, parameters: Vector, batch: Batch) -> tuple[float, Vector]:
        from worthit_plugins.models import network

        return network.loss_gradient(parameters, self._inner(batch.X.shape[1]), self.activation, batch)

    def loss(self, parameters: Vector, batch: Batch) -> float:
        from worthit_plugins.models import network

        return network.loss(parameters, self._inner(batch.X.shape[1]), self.activation, batch)

    def predict(self, parameters: Vector, X: Any) -> Array:
        from worthit_plugins.models import network

        return network.predict(parameters, self._inner(X.shape[1]), self.activation, X)

    def compiled_gradient(self, steps: Steps) -> CompiledGradient | None:
        from worthit_plugins.models import network, network_kernels

        if steps.batch.is_sparse:
            return None
        inner = self._inner(steps.batch.X.shape[1])
        outputs = network.layers_of(steps.table[:, 0], inner)[-1].shape[1]
        return network_kernels.compiled_gradient([*inner, outputs], self.activation, steps)

    def _inner(self, n_features: int) -> list[int]:
        return [
            n_features,
            *(map(int, self.widths.split("x")) if self.widths else [self.hidden] * self.layers),
        ]

    def _sizes(self, source: Source) -> list[int]:
        return [*self._inner(source.n_features), source.n_classes or 1]
