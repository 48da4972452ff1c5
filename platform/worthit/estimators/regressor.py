from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from worthit.estimators.base import Estimator, without_unweighted
from worthit.estimators.scaling import Moments
from worthit.training import Array, ArraySource, Batch, Executor, Model, Optimizer


class Regressor(RegressorMixin, Estimator):
    """Least squares with an L2 penalty, or any other regression model, trained by any optimizer.

    Args:
        model: A SPEC such as `"mlp:hidden=64"`, or a plugin instance. By default, `linear`.
        optimizer: A SPEC such as `"minibatch:batch_size=100"`, or a plugin instance.
        l2: Overrides the model's λ, which is 1. The penalty is λ/2m ‖w‖², on the scaled features.
        lr: Overrides a rule's step size.
        epochs: Passes of a rule, or the most steps of a solver. By default it suits the data's size.
        patience: Stop after this many epochs without a better loss on `validation_fraction` of the rows.
        standardize: Whether to scale the features. Coefficients are in the units of X either way.
        executor: Where a solver's sums are computed. By default, on every core.
        random_state: The seed of the shuffling, the split and the starting weights.

    Attributes:
        coef_, intercept_: For a linear model.
        loss_curve_: The training loss after each epoch: half the mean squared error.
        history_: The whole `worthit.training.History`.
        n_iter_: Epochs or steps taken.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        optimizer: Optimizer | str = "auto",
        *,
        l2: float | None = None,
        lr: float | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        validation_fraction: float = 0.1,
        standardize: bool = True,
        executor: Executor | str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.model, self.optimizer, self.l2, self.lr, self.epochs = model, optimizer, l2, lr, epochs
        self.patience, self.validation_fraction, self.standardize = patience, validation_fraction, standardize
        self.executor, self.random_state = executor, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more pass, over these rows. `auto` means `sgd` here."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        features = self._features(X)
        return self.model_.predict(self.parameters_, features) * self._spread + self._mean

    def _encoded(self, batch: Batch, first: bool, classes: Any = None) -> Batch:
        batch = without_unweighted(Batch(batch.X, np.array(batch.y, np.float64)), batch.weights)
        self._target: Moments = Moments.of_target(batch, None if first else self._target)
        mean, scale = self._target.standardising()
        self._mean, self._spread = float(mean[0]), 1 / float(scale[0])
        # In place, in the copy made above: fresh memory costs more than the arithmetic.
        np.multiply(np.subtract(batch.y, self._mean, out=batch.y), scale[0], out=batch.y)
        return batch

    def _source(self, batch: Batch) -> ArraySource:
        return ArraySource(batch, loss_scale=self._spread**2)

    def _coefficients(self) -> tuple[Array, float]:
        weights, intercepts = super()._coefficients()
        return weights[0] * self._spread, float(intercepts[0]) * self._spread + self._mean
