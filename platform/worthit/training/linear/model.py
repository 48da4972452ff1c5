"""The base of models that differ only in the cost of an example's scores."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from worthit.registry import option
from worthit.training.aliases import Array, Generator, Shape, Vector
from worthit.training.batch import Batch
from worthit.training.model import Model
from worthit.training.source import Source

if TYPE_CHECKING:
    from worthit.training.steps import CompiledGradient, CompiledRule, Steps


@dataclass(frozen=True)
class LinearModel(Model):
    """Scores are X w + b. A subclass gives the cost of a score, and gets compiled loops, dense and sparse.

    The parameters are [w₁ … w_d, b] for each score in turn.
    """

    # One score for each class, in place of one in all.
    per_class: ClassVar[bool] = False
    # Whether the cost is a parabola in the score, so that one exact step of Newton's method ends at the optimum.
    is_quadratic: ClassVar[bool] = False
    # The greatest second derivative of the cost by a score.
    max_curvature: ClassVar[float] = 1.0
    # The curvature assumed when shortening an outlier's step. A cost with a bounded slope cannot blow up, and
    # shortening biases the fit, so such a cost should assume little.
    outlier_curvature: ClassVar[float] = 1.0

    l2: float = option(1.0, "λ in the penalty λ/2m ‖w‖² for m rows. It spares the intercept.", at_least=0)

    @abstractmethod
    def cost(self) -> Callable[..., Any]:
        """A plain function for numba, the same object each time: `(score, target) -> (cost, slope)`.

        With `per_class` it is `(scores, count, target) -> cost`, and overwrites the scores with their slopes.
        """

    @abstractmethod
    def link(self, scores: Array) -> Array:
        """Predictions, from scores with a column each."""

    def curvatures(self, scores: Array) -> Array:
        """The cost's second derivative at each score, or a bound on it. It affects speed, never the optimum."""
        return 0 * scores + self.max_curvature

    @property
    def has_own_curvatures(self) -> bool:
        return type(self).curvatures is not LinearModel.curvatures

    def coefficients(self, parameters: Vector, n_features: int) -> tuple[Array, Array]:
        """The weights, with a row for each score, and the intercepts."""
        rows = parameters.reshape(-1, n_features + 1)
        return rows[:, :-1], rows[:, -1]

    def scores(self, parameters: Vector, X: Any) -> Array:
        """A column for each score."""
        if hasattr(X, "scores"):
            return X.scores(parameters)
        # Plain arrays need no kernel, so predicting from a stored model loads no numba.
        weights, intercepts = self.coefficients(parameters, X.shape[1])
        return X @ weights.T + intercepts

    def initial(self, source: Source, rng: Generator) -> Vector:
        import numpy as np

        return np.zeros((source.n_classes if self.per_class else 1) * (source.n_features + 1))

    def parameter_shapes(self, source: Source) -> list[Shape]:
        return [(source.n_classes if self.per_class else 1, source.n_features + 1)]

    def bias_mask(self, source: Source) -> Array:
        import numpy as np

        rows = np.zeros(self.parameter_shapes(source)[0], bool)
        rows[:, -1] = True
        return rows.ravel()

    def penalty(self, source: Source) -> Vector:
        return float(self.l2) * ~self.bias_mask(source)

    def predict(self, parameters: Vector, X: Any) -> Array:
        return self.link(self.scores(parameters, X))

    def loss_gradient(self, parameters: Vector, batch: Batch) -> tuple[float, Vector]:
        from worthit.training.linear import passes

        return passes.loss_gradient(self.cost(), self.per_class, parameters, batch)

    def loss_of_few(self, parameters: Vector, batch: Batch) -> float:
        from worthit.training.linear import passes

        if batch.is_sparse or type(self).loss_gradient is not LinearModel.loss_gradient:
            return self.loss(parameters, batch)
        return passes.loss_of_few(self.cost(), self.per_class, parameters, batch)

    def safe_rate(self, parameters: Vector, sample: Batch, batch_size: int, penalty: Vector) -> float:
        from worthit.training.linear.second_order import safe_rate

        return safe_rate(self.max_curvature, sample, batch_size, float(penalty[0]))

    def hessian(self, parameters: Vector, batch: Batch, dtype: str = "float64") -> Array:
        """The second derivatives of the batch's summed loss. Products in float32 take half the time."""
        from worthit.training.linear.second_order import hessian

        return hessian(batch, self, parameters, dtype)

    def hessian_root(self, parameters: Vector, batch: Batch) -> Array:
        """A matrix A with AᵀA = `hessian`, which keeps twice as many digits. For a model with one score."""
        from worthit.training.linear.second_order import hessian_root

        return hessian_root(batch, self, parameters)

    def hessian_diagonal(self, parameters: Vector, batch: Batch) -> Vector:
        """The diagonal of `hessian`. For a sparse batch."""
        from worthit.training.linear.second_order import hessian_diagonal

        return hessian_diagonal(batch, self, parameters)

    def compiled_steps(self, rule: CompiledRule) -> Callable[[Steps], None]:
        from worthit.training.linear import passes

        return lambda steps: passes.take_steps(self, rule, steps)

    def compiled_gradient(self, steps: Steps) -> CompiledGradient:
        from worthit.training.linear import passes

        return passes.compiled_gradient(self, steps)
