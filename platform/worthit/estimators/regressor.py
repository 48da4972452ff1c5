from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from worthit import registry
from worthit.data.features.moments import Moments
from worthit.estimators.arguments import learns_in_parts, without_unweighted
from worthit.estimators.base import Estimator
from worthit.estimators.scaling import moments_of
from worthit.training import Array, ArraySource, Batch, Executor, Model, Optimizer


class Regressor(RegressorMixin, Estimator):
    """Least squares with an L2 penalty, or any other regression model, trained by any optimizer.

    Args:
        model: A SPEC such as `"mlp:hidden=64"`, `"boosted"` or `"auto"`, or a plugin instance.
            By default, `linear`.
        optimizer: A SPEC such as `"minibatch:batch_size=100"`, or a plugin instance.
        l2: Overrides the model's λ, which is 1. The penalty is λ/2m ‖w‖², on the scaled features.
        lr: Overrides a rule's step size.
        epochs: Passes of a rule, or the most steps of a solver. By default it suits the data's size.
        patience: Stop after this many epochs without a better loss on `validation_fraction` of the rows.
        standardize: Whether to scale the features. Coefficients are in the units of X either way.
        executor: Where a solver's sums are computed. By default, on every core.
        random_state: The seed of the shuffling, the split and the starting weights.
        budget: The time that the model `auto` may take: seconds, or such as `"2m"`.

    Attributes:
        coef_, intercept_: For a linear model.
        loss_curve_: The training loss after each epoch: half the mean squared error.
        history_: The whole `worthit.training.History`.
        n_iter_: Epochs or steps taken.
    """

    _target: Moments | None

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
        budget: float | str | None = None,
    ) -> None:
        self.model, self.optimizer, self.l2, self.lr, self.epochs = model, optimizer, l2, lr, epochs
        self.patience, self.validation_fraction, self.standardize = patience, validation_fraction, standardize
        self.executor, self.random_state, self.budget = executor, random_state, budget

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    @available_if(learns_in_parts)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One more pass, over these rows. `auto` means `sgd` here."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        return self._predictions(X)

    def _encoded(self, batch: Batch, first: bool, classes: Any, rescales: bool) -> Batch:
        batch = without_unweighted(Batch(batch.X, np.array(batch.y, np.float64), batch.weights))
        if first:
            self._target, self._mean, self._spread = None, 0.0, 1.0
        self._target = moments_of(Batch(batch.y[:, None], batch.y, batch.weights), "y", self._target)
        is_raw = self.model is not None and registry.create("model", self.model).raw_target
        if rescales and not is_raw:
            mean, deviation = self._target.filled()
            self._mean, self._spread = float(mean[0]), float(deviation[0]) or self._spread
        # In place, in the copy made above: fresh memory costs more than the arithmetic.
        np.multiply(np.subtract(batch.y, self._mean, out=batch.y), 1 / self._spread, out=batch.y)
        return batch

    def _source(self, batch: Batch) -> ArraySource:
        return ArraySource(batch, loss_scale=self._spread**2)

    def _coefficients(self) -> tuple[Array, float]:
        weights, intercepts = super()._coefficients()
        return weights[0], float(intercepts[0])
