"""Class weights. A class's weight multiplies that of each of its rows, which then counts as so many rows."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from worthit.errors import InputError
from worthit.training.aliases import Vector
from worthit.training.batch import Batch
from worthit.training.local_workers import LocalWorkers
from worthit.training.model import Model
from worthit.training.source import Source
from worthit.training.views import View, with_raw_target

# A weight for some labels, or one for each class in order.
ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | Sequence[float]


def class_factors(class_weight: ClassWeight, labels: Sequence[Any], totals: Vector) -> Vector:
    """Each class's weight. `totals` has the weight of its training rows, which "balanced" evens out."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        # A class that training lacks counts as it is.
        return np.divide(
            totals.sum() / max(np.count_nonzero(totals), 1), totals, np.ones(len(totals)), where=totals > 0
        )
    given: Any = class_weight
    if isinstance(class_weight, Mapping):
        exact = {label for label in labels if label in class_weight}
        loose = {_spelling(label): weight for label, weight in class_weight.items() if label not in exact}
        given = [class_weight[label] if label in exact else loose.get(_spelling(label)) for label in labels]
        # Weights for other labels are a mistake, unless every class has its own too.
        is_mistyped = None in given and loose.keys() - set(map(_spelling, labels))
        given = None if is_mistyped else [1.0 if weight is None else weight for weight in given]
    factors = np.asarray(given)
    if (
        factors.shape != (len(labels),)
        or factors.dtype.kind not in "iuf"
        or not ((factors >= 0) & (factors < np.inf)).all()
    ):
        raise InputError(
            f'class_weight must be "balanced" or give weights of at least 0 to labels among {list(labels)}, '
            f"but got {class_weight!r}."
        )
    return factors.astype(np.float64)


def class_weighted(source: Source, class_weight: ClassWeight, labels: Sequence[Any] | None = None) -> Source:
    """The source with these class weights, unless it has some already. Counting the classes takes one pass."""
    if source.class_weights is not None or not source.n_classes:
        return source
    totals = LocalWorkers(source.shards()).total(class_totals, source.n_classes)
    factors = class_factors(class_weight, labels or range(source.n_classes), totals)
    weighted = View(source, partial(with_class_weights, factors=factors), float(totals @ factors))
    weighted.class_weights = factors
    return weighted


def balanced(source: Source) -> Source:
    """The source with its rows weighted so that every class counts the same."""
    return class_weighted(source, "balanced")


def as_seen_by(model: Model, train: Source, validation: Source | None = None) -> tuple[Source, Source | None]:
    """Both sides as the model learns and is judged: with its class weights, and its target raw if it asks."""
    if model.raw_target:
        train, validation = with_raw_target(train), validation and with_raw_target(validation)
    elif getattr(model, "loss_degree", 2) == 1:
        train, validation = _in_absolute_units(train), validation and _in_absolute_units(validation)
    train = model.prepare(train)
    if validation is not None and train.class_weights is not None:
        validation = class_weighted(validation, train.class_weights.tolist())
    return train, validation


def _in_absolute_units(source: Source) -> Source:
    """For a loss that grows with the target's size, and not with its square."""
    scaled = copy.copy(source)
    scaled.loss_scale = source.loss_scale**0.5
    return scaled


def class_totals(batch: Batch, n_classes: int) -> Vector:
    return np.bincount(batch.y.astype(np.intp), batch.weights, n_classes).astype(np.float64)


def with_class_weights(batch: Batch, factors: Vector) -> Batch:
    weights = factors[batch.y.astype(np.intp)]
    return replace(batch, weights=weights if batch.weights is None else weights * batch.weights)


def without_class_weights(batch: Batch, factors: Vector | None) -> Batch:
    """The rows with their own weights alone; with none if all of those are 1."""
    if factors is None or batch.weights is None:
        return batch
    factor = factors[batch.y.astype(np.intp)]
    weights = np.divide(batch.weights, factor, np.ones(len(batch)), where=factor > 0)
    return replace(batch, weights=None if np.allclose(weights, 1, rtol=1e-6, atol=0) else weights)


def _spelling(label: Any) -> Any:
    """Makes 1, 1.0, "1" and "True" one label, and "Yes" and "yes" another."""
    text = str(label).casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
