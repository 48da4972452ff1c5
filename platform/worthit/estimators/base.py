"""What the regressor and the classifier share."""

import dataclasses
import warnings
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import (
    _safe_indexing,
    assert_all_finite,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from worthit import registry, training
from worthit.errors import InputError
from worthit.estimators.arguments import (
    checked_weights,
    is_numeric,
    reads_cells,
    with_options,
    without_unweighted,
)
from worthit.estimators.incremental import Increments
from worthit.estimators.scaling import Scaling
from worthit.training import Array, ArraySource, Batch, History, LinearModel, Model, Optimizer, Rule
from worthit.training.stepping import Stepper

_FLOATS = (np.float64, np.float32)
# The scaling of fewer rows is too rough for what was learned on it to be worth keeping.
_FEW_ROWS = 20


class Estimator(BaseEstimator):
    """Checks and scales the input, calls `fit`, and turns the result back into the user's units."""

    model: Model | str | None
    optimizer: Optimizer | str
    l2: float | None
    lr: float | None
    epochs: int | None
    patience: int | None
    validation_fraction: float
    standardize: bool
    executor: training.Executor | str | None
    budget: float | str | None
    random_state: Any
    n_features_in_: int
    _increments: Increments | None
    # The model predicts (y − mean) / spread.
    _mean, _spread = 0.0, 1.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = reads_cells(self.model)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "parameters_" in vars(self) or "table_model_" in vars(self)

    @property
    def coef_(self) -> Array:
        """A linear model's weights, in the units of X and y."""
        return self._coefficients()[0]

    @property
    def intercept_(self) -> Any:
        return self._coefficients()[1]

    @property
    def loss_curve_(self) -> list[float]:
        """The training loss of each epoch, solver's step or call of `partial_fit`."""
        return self.history_.train_loss[1:] or self.history_.train_loss

    def _coefficients(self) -> tuple[Array, Any]:
        check_is_fitted(self)
        if not isinstance(self.model_, LinearModel):
            raise AttributeError(f"The model {self.model_.name} is not linear, so it has no coefficients.")
        weights, intercepts = self.model_.coefficients(self.parameters_, self.n_features_in_)
        weights = weights * self._scaling.scale * self._spread
        return weights, intercepts * self._spread + self._mean - (weights * self._scaling.shift).sum(axis=1)

    def _restate(self, weights: Array, intercepts: Array) -> None:
        """Sets a linear model's parameters to these coefficients, under the present scaling."""
        scale = np.where(np.equal(self._scaling.scale, 0), np.inf, self._scaling.scale)
        intercepts = intercepts + (weights * self._scaling.shift).sum(axis=1) - self._mean
        self.parameters_ = np.column_stack([weights / scale, intercepts]).ravel() / self._spread

    def _encoded(self, batch: Batch, first: bool, classes: Any, rescales: bool) -> Batch:
        """The batch with its targets as the model wants them."""
        raise NotImplementedError

    def _source(self, batch: Batch) -> ArraySource:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        for learned in ("parameters_", "table_model_"):
            self.__dict__.pop(learned, None)
        if reads_cells(self.model):
            return self._fit_table(X, y, sample_weight)
        if self.budget is not None:
            raise InputError("budget is for the model auto.")
        batch = self._scaled(X, y, sample_weight, first=True)
        optimizer, seed = self._optimizer(self.optimizer), self._seed()
        validation = None
        if optimizer.patience:
            batch, validation = self._split(batch, seed)
        fitted = training.fit(
            self.model_, optimizer, self._source(batch), validation, executor=self.executor, epochs=self.epochs,
            seed=seed, curves=False,
        )  # fmt: skip
        self.history_ = history = fitted.history
        self.n_iter_, self._increments, self._weight = history.epochs, None, batch.total_weight
        for finding in fitted.findings:
            warnings.warn(str(finding), stacklevel=3)
        if history.stopped == "diverged" or not np.isfinite(fitted.parameters).all():
            raise self._diverged()
        if history.stopped == "epochs" and history.lr is None and self.epochs is None:
            message = (
                f"{history.optimizer} had not converged after {history.epochs} steps. Raise epochs or l2."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.parameters_ = fitted.parameters
        return self

    def _fit_table(self, X: Any, y: Any, sample_weight: Any) -> Self:
        from worthit.estimators.as_table import fit_table

        X = self._cells(X, first=True)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = column_or_1d(y.infer_objects().to_numpy() if hasattr(y, "infer_objects") else y, warn=True)
        check_consistent_length(X, y)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
        # The rows' numbers stand in for X, and tell which of them count.
        batch, n_classes = self._labelled(Batch(np.arange(len(y)), y, weights))
        budget = self.budget if self.budget is None or isinstance(self.budget, str) else f"{self.budget}s"
        given = {
            "l2": self.l2,
            "lr": self.lr,
            "rounds": self.epochs,
            "patience": self.patience,
            "budget": budget,
        }
        model = with_options(registry.create("model", self.model), **given)
        if n_classes and np.ptp(batch.y) == 0:
            raise InputError("A classifier needs two classes or more, but only one class has any weight.")
        self.model_ = dataclasses.replace(model, class_weight=None)
        X = X if len(batch) == len(y) else _safe_indexing(X, batch.X)
        self.table_model_, self.history_ = fit_table(
            self.model_, X, batch.y, batch.weights, n_classes, self._seed()
        )
        self.n_iter_ = self.history_.epochs or len(self.history_.examples)
        return self

    def _labelled(self, batch: Batch) -> tuple[Batch, int]:
        """The rows that count, with class indices or numbers in their own units; and the number of classes."""
        assert_all_finite(y := batch.y.astype(float), input_name="y")
        return without_unweighted(Batch(batch.X, y, batch.weights)), 0

    def _cells(self, X: Any, first: bool = False) -> Any:
        """A data frame that has more than numbers stays as it is, with its text and dates."""
        if first:
            self._reads_frame = hasattr(X, "columns") and not all(map(is_numeric, X.dtypes))
        if self._reads_frame:
            return validate_data(self, X, reset=first, skip_check_array=True)
        return validate_data(
            self,
            X,
            reset=first,
            accept_sparse="csr",
            dtype=_FLOATS,
            ensure_all_finite="allow-nan",
            ensure_min_samples=1 + first,
        )

    def _predictions(self, X: Any) -> Array:
        """Numbers in the units of y, or the probability of each class."""
        if "table_model_" in vars(self):
            from worthit.estimators.as_table import estimates

            return estimates(self.table_model_, self._cells(X), len(getattr(self, "classes_", ())))
        features = self._features(X)
        return self.model_.predict(self.parameters_, features) * self._spread + self._mean

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        """A call that fails leaves the model as it was, since what it has learned may not be had again."""
        before = dict(vars(self))
        try:
            return self._learn(X, y, sample_weight, classes)
        except BaseException:
            self.__dict__ = before
            raise

    def _learn(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        started, first = perf_counter(), not self.__sklearn_is_fitted__()
        rule, seed = self._optimizer("sgd" if self.optimizer == "auto" else self.optimizer), self._seed()
        if not isinstance(rule, Rule):
            raise InputError(
                f"partial_fit needs an update rule such as sgd or adam, but {rule.name} is a solver."
            )
        # Only a linear model whose rule keeps no state can be restated in a new scaling, so that it predicts as before.
        is_young = first or (self._increments is not None and self._increments.examples < _FEW_ROWS)
        restates = (
            not is_young
            and isinstance(self.model_, LinearModel)
            and rule.is_elementwise
            and not rule.slots
            and not rule.average
        )
        coefficients = Estimator._coefficients(self) if restates else None
        batch = self._scaled(X, y, sample_weight, first, classes, rescales=is_young or restates)
        if coefficients:
            self._restate(*coefficients)
        source = self._source(batch)
        if first:
            self.history_, self._increments = History(optimizer=registry.spec_of(rule)), None
        history = self.history_
        start = self.model_.initial(source, np.random.default_rng(seed)) if first else self.parameters_
        stepper = Stepper(self.model_, rule, source, len(start))
        if stepper.row_slots:
            raise InputError(
                f"{rule.name} remembers each row, so partial_fit, which brings new ones, cannot use it."
            )
        if self._increments is None or self._increments.kind is not type(rule):
            # After `fit`, steps must be as small as they would be had those rows come this way.
            self._increments = Increments(
                type(rule), stepper.table(start), start.copy(), history.rows, 0.0 if first else self._weight
            )
        state = self._increments = self._increments.copy()
        if restates:
            state.table[:, 0] = self.parameters_
        cost = state.learn(stepper, batch, np.asarray(self.model_.penalty(source)), seed, history)
        if not cost < 1e12 or not np.isfinite(state.table).all():
            raise self._diverged()
        self.parameters_ = (
            state.average.copy() if rule.average else stepper.updater.parameters(state.table, state.memory)
        )
        if first:
            _add_point(history, 0, 0.0, cost * source.loss_scale)
        _add_point(history, len(batch), perf_counter() - started, cost * source.loss_scale)
        history.rows, self._weight = state.examples, state.weight
        self.n_iter_ = history.epochs = history.epochs + 1
        return self

    def _scaled(
        self, X: Any, y: Any, sample_weight: Any, first: bool, classes: Any = None, rescales: bool = True
    ) -> Batch:
        X, y = self._checked(X, y, first)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
        batch = self._encoded(Batch(X, y, weights), first, classes, rescales)
        if first:
            model = self.model or training.default_model(self._source(batch).n_classes)
            self.model_, self._scaling = with_options(registry.create("model", model), l2=self.l2), Scaling()
        newer = self._scaling.including(batch, self.standardize)
        self._scaling = newer if rescales else self._scaling.widening(newer)
        return Batch(
            self._scaling.apply(batch.X, isinstance(self.model_, LinearModel)), batch.y, batch.weights
        )

    def _checked(self, X: Any, y: Any, first: bool) -> tuple[Any, Array]:
        """Whether the values are finite is checked later, in the pass that scales them."""
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOATS and X.size
        is_known = first or (
            is_plain and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_")
        )
        if (
            is_known
            and is_plain
            and type(y) is np.ndarray
            and y.shape == X.shape[:1]
            and y.dtype.kind in "biuf"
        ):
            # scikit-learn's own checks take longer than a small fit, and would find nothing here.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return np.ascontiguousarray(X), y
        return validate_data(
            self, X, y, reset=first, accept_sparse="csr", dtype=_FLOATS, order="C", ensure_all_finite=False
        )

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=_FLOATS, order="C")
        return self._scaling.apply(X, isinstance(self.model_, LinearModel))

    def _optimizer(self, spec: Optimizer | str) -> Optimizer:
        optimizer: Optimizer = with_options(
            registry.create("optimizer", spec), lr=self.lr, patience=self.patience
        )
        return optimizer

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _split(self, batch: Batch, seed: int) -> tuple[Batch, ArraySource]:
        share = self.validation_fraction
        if not isinstance(share, Real) or not 0 < share < 1 or len(batch) < 2:
            raise InputError(
                f"patience needs two rows and a validation_fraction between 0 and 1, but got {share!r}."
            )
        order = np.random.default_rng(seed).permutation(len(batch))
        held = min(max(round(share * len(batch)), 1), len(batch) - 1)
        is_held = np.zeros(len(batch), bool)
        is_held[order[:held]] = True
        if self._source(batch).n_classes:
            # A class is never held out whole.
            is_held &= np.isin(batch.y, batch.y[~is_held])
        return batch.take(np.flatnonzero(~is_held)), self._source(batch.take(np.flatnonzero(is_held)))

    def _diverged(self) -> InputError:
        return InputError(
            f"{self.history_.optimizer} diverged. Lower lr tenfold, or leave it out to have it chosen."
        )


def _add_point(history: History, examples: int, seconds: float, loss: float) -> None:
    history.examples.append(examples + (history.examples[-1] if history.examples else 0))
    history.seconds.append(seconds + (history.seconds[-1] if history.seconds else 0.0))
    history.train_loss.append(loss)
