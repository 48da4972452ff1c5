from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from worthit import registry
from worthit.compiling import kernel
from worthit.errors import InputError
from worthit.estimators.arguments import learns_in_parts, without_unweighted
from worthit.estimators.base import Estimator
from worthit.simd import frozen
from worthit.training import (
    Array,
    ArraySource,
    Batch,
    Executor,
    LinearModel,
    Model,
    Optimizer,
    Vector,
    class_factors,
)
from worthit.training.weighting import class_totals, with_class_weights

_SMALL_LABELS = 256


def _is_linear(classifier: "Classifier") -> bool:
    model = getattr(classifier, "model_", classifier.model)
    return model is None or isinstance(registry.create("model", model), LinearModel)


class Classifier(ClassifierMixin, Estimator):
    """Logistic or softmax regression with an L2 penalty, or any other classifier, trained by any optimizer.

    It takes the arguments and has the attributes of `Regressor`; its loss is the mean log-loss. By default the
    model is `logistic` for two classes and `softmax` for more.

    Args:
        class_weight: `"balanced"`, or a weight for each label. It multiplies `sample_weight`, and overrides the
            model's option.
    """

    _factors: Vector | None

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
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        standardize: bool = True,
        executor: Executor | str | None = None,
        random_state: Any = 0,
        budget: float | str | None = None,
    ) -> None:
        self.model, self.optimizer, self.l2, self.lr, self.epochs = model, optimizer, l2, lr, epochs
        self.patience, self.validation_fraction, self.standardize = patience, validation_fraction, standardize
        self.class_weight, self.executor, self.random_state, self.budget = (
            class_weight,
            executor,
            random_state,
            budget,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    @available_if(learns_in_parts)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more pass, over these rows. The first call must list all the `classes`. `auto` means `sgd` here."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit.")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes={classes!r} is not the same as on the last call, {self.classes_!r}.")
        return self._partial_fit(X, y, sample_weight, classes)

    def predict_proba(self, X: Any) -> Array:
        return self._predictions(X)

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(_is_linear)
    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class or, with more than two, each class's score."""
        features = self._features(X)
        scores = self.model_.scores(self.parameters_, features)
        return scores if scores.shape[1] > 2 else scores[:, -1] - scores[:, :-1].sum(axis=1)

    def _encoded(self, batch: Batch, first: bool, classes: Any, rescales: bool) -> Batch:
        labels, indices = _labels(batch.y)
        if first:
            self.classes_ = labels if classes is None else np.unique(classes)
            self._totals = np.zeros(len(self.classes_))
            if len(self.classes_) < 2:
                raise InputError(
                    f"A classifier needs two classes or more, but y has only one class: {labels[0]}."
                )
        if labels is not self.classes_:
            if len(strangers := np.setdiff1d(labels, self.classes_)):
                raise InputError(
                    f"y holds {strangers.tolist()}, which are not among the classes {self.classes_}."
                )
            indices = np.searchsorted(self.classes_, labels).astype(np.float64)[indices.astype(np.intp)]
        batch, self._factors = Batch(batch.X, indices, batch.weights), None
        class_weight = self.class_weight
        if class_weight is None and self.model is not None:
            class_weight = getattr(registry.create("model", self.model), "class_weight", None)
        if class_weight is not None:
            self._totals = self._totals + class_totals(batch, len(self.classes_))
            self._factors = class_factors(class_weight, self.classes_.tolist(), self._totals)
            batch = with_class_weights(batch, self._factors)
        return without_unweighted(batch)

    def _labelled(self, batch: Batch) -> tuple[Batch, int]:
        return self._encoded(batch, True, None, True), len(self.classes_)

    def _checked(self, X: Any, y: Any, first: bool) -> tuple[Any, Array]:
        # scikit-learn would turn pandas' nullable booleans and integers into floats.
        return super()._checked(X, y.infer_objects().to_numpy() if hasattr(y, "infer_objects") else y, first)

    def _source(self, batch: Batch) -> ArraySource:
        source = ArraySource(batch, len(self.classes_))
        source.class_weights = self._factors
        return source


def _labels(y: Array) -> tuple[Array, Vector]:
    """The sorted labels, and each row's index among them."""
    if y.dtype.kind in "biuf":
        # The usual labels are 0, 1, 2 …, and finding that out is far quicker than sorting them.
        numbers, present = frozen(y, np.float64), np.zeros(_SMALL_LABELS, np.bool_)
        if _mark_small(numbers, present):
            labels = np.flatnonzero(present)
            if labels[-1] >= len(labels):
                numbers = (np.cumsum(present) - 1.0)[numbers.astype(np.intp)]
            return labels.astype(y.dtype), numbers
        assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    labels, indices = np.unique(y, return_inverse=True)
    return labels, indices.astype(np.float64)


@kernel
def _mark_small(numbers: Vector, present: Array) -> bool:
    for number in numbers:
        if not 0 <= number < len(present) or number != int(number):
            return False
        present[int(number)] = True
    return True
