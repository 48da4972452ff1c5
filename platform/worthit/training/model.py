"""The model contract."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from worthit.training.aliases import Array, Generator, Shape, Vector
from worthit.training.batch import Batch
from worthit.training.source import Source

if TYPE_CHECKING:
    from worthit.training.steps import CompiledGradient, CompiledRule, Steps


@dataclass(frozen=True)
class Model(ABC):
    """A function of one flat parameter vector θ. Training minimises

        J(θ) = (Σᵢ weightᵢ lossᵢ(θ) + ½ Σⱼ λⱼ θⱼ²) / Σᵢ weightᵢ

    A model holds options only. Its methods may be called from several threads and processes at once.
    """

    name: ClassVar[str]
    # Any of "regression", "binary" and "multiclass". Empty for a model that is not for tables.
    tasks: ClassVar[tuple[str, ...]] = ("regression", "binary", "multiclass")
    # Whether to learn and predict a number in its own units, as a Poisson loss must, rather than standardised.
    raw_target: ClassVar[bool] = False

    @abstractmethod
    def initial(self, source: Source, rng: Generator) -> Vector:
        """The parameters to start from."""

    @abstractmethod
    def loss_gradient(self, parameters: Vector, batch: Batch) -> tuple[float, Vector]:
        """The weighted sum of the batch's losses, and its gradient. Sums, so that shards add up; no penalty."""

    @abstractmethod
    def predict(self, parameters: Vector, X: Any) -> Array:
        """One number a row for regression; otherwise one probability a row and class."""

    def loss(self, parameters: Vector, batch: Batch) -> float:
        """The first result of `loss_gradient`. Override it where it is cheaper alone."""
        return self.loss_gradient(parameters, batch)[0]

    def loss_of_few(self, parameters: Vector, batch: Batch) -> float:
        """`loss` of a few hundred rows, which a run asks for once, so that it is worth no compiling."""
        return self.loss(parameters, batch)

    def row_gradients(self, parameters: Vector, batch: Batch) -> tuple[Vector, Array]:
        """Each row's weighted loss, and a row with its gradient."""
        import numpy as np

        each = [self.loss_gradient(parameters, batch.take(slice(row, row + 1))) for row in range(len(batch))]
        return np.array([loss for loss, _ in each]), np.array([gradient for _, gradient in each])

    def parameter_shapes(self, source: Source) -> list[Shape]:
        """The matrices and vectors that lie end to end in the parameters. Empty if there is only one vector."""
        return []

    def bias_mask(self, source: Source) -> Array | bool:
        """Which parameters weight decay spares: by default, the vectors of a model that has matrices."""
        return biases_of(self.parameter_shapes(source))

    def prepare(self, source: Source) -> Source:
        """The training data as the model wants to see it, such as `balanced(source)`. Twice must equal once."""
        return source

    def penalty(self, source: Source) -> Vector | float:
        """λ, for all parameters or for each."""
        return 0.0

    def safe_rate(self, parameters: Vector, sample: Batch, batch_size: int, penalty: Vector) -> float:
        """A step size at which descent on batches of this size is quick and stable. `penalty` is λ / Σ weight."""
        from worthit.training.curvature import measured_rate

        return measured_rate(self, parameters, sample, batch_size, penalty)

    def example(self) -> Source | None:
        """A small source in memory, on which the conformance checks try the model. A model for tables needs none."""
        return None

    def compiled_steps(self, rule: CompiledRule) -> Callable[[Steps], None] | None:
        """A compiled loop with the rule inside it, if the model has one. Otherwise rules run on numpy arrays."""
        return None

    def compiled_gradient(self, steps: Steps) -> CompiledGradient | None:
        """The gradient of batches of `steps.batch` for a compiled loop, which then serves every rule."""
        return None


def biases_of(shapes: list[Shape]) -> Array | bool:
    import numpy as np

    is_vector = [len(shape) < 2 for shape in shapes]
    return False if all(is_vector) else np.repeat(is_vector, [math.prod(shape) for shape in shapes])


def task_of(n_classes: int) -> str:
    return "regression" if not n_classes else "binary" if n_classes == 2 else "multiclass"


def default_model(n_classes: int) -> str:
    """The name of the linear model for this many classes; 0 means regression."""
    return {"regression": "linear", "binary": "logistic", "multiclass": "softmax"}[task_of(n_classes)]
