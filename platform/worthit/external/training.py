"""Gathers a source's rows, and trains an estimator on them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import psutil
import scipy.sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils.validation import has_fit_parameter

from worthit import registry
from worthit.analysis import own_metric
from worthit.errors import InputError
from worthit.external.fitted import FittedExternal
from worthit.external.history import history_of
from worthit.external.model import ExternalModel, estimator_tags
from worthit.external.rounds import best_rounds, has_stages, is_lightgbm
from worthit.findings import Finding
from worthit.training import Batch, Source, class_weighted, raw_values, without_class_weights

# Of wider sparse features, an estimator that needs dense ones gets the most frequent.
MOST_DENSE_FEATURES = 1000


def train_external(
    model: ExternalModel,
    train: Source,
    validation: Source | None = None,
    *,
    seed: int = 0,
    labels: Sequence[Any] = (),
    curves: bool = True,
    aside: np.ndarray | None = None,
    kinds: Mapping[str, str] | None = None,
) -> FittedExternal:
    """Trains on all of the rows at once, in memory. `labels` name the classes, for its class weights.

    With `patience`, it finds its rounds on the rows that `aside` marks. With `kinds`, the rows are cells.
    """
    registry.refuse_ranges(model.name, model.options)
    wanted = "classification" if train.n_classes else "regression"
    if model.task != wanted:
        raise InputError(f"{model.name} does {model.task}, but this target needs {wanted}.")
    if (class_weight := model.class_weight) is not None and train.n_classes:
        train = class_weighted(train, class_weight, labels)
        validation = validation and class_weighted(validation, train.class_weights.tolist())  # type: ignore[union-attr]
    rows, estimator = _gathered(train, model), model.build(seed)
    weights = rows.weights if class_weight is None else _hand_over(estimator, rows, train.class_weights)
    if weights is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{model.name} takes no weights. Leave the weights out, or choose another estimator."
        )
    dense = not estimator_tags(estimator).input_tags.sparse
    columns, findings = _columns(rows, dense, model)
    if train.n_classes and not hasattr(estimator, "predict_proba"):
        estimator = CalibratedClassifierCV(estimator, ensemble=False)
        message = f"{model.name} gives no probabilities, so its scores were calibrated by cross-validation."
        findings.append(Finding("calibrated", message))
    offset, scale = train.target_mean, train.loss_scale**0.5
    fitted = FittedExternal(
        model.spec,
        estimator,
        train.n_classes,
        columns,
        dense,
        offset,
        scale,
        kinds=dict(kinds) if kinds else None,
    )
    y = rows.y.astype(int) if train.n_classes else raw_values(rows.y, offset, scale)
    weighting = {} if weights is None else {"sample_weight": weights}

    started, metric, stopped = time.perf_counter(), own_metric(model), False
    if is_lightgbm(estimator) and not {"verbose", "verbosity"} & set(estimator.get_params()):
        estimator.set_params(verbosity=-1)
    try:
        if model.patience and has_stages(estimator) and (budget := model.budget):
            aside = np.arange(len(y)) % 7 == 0 if aside is None else aside
            aside = aside & np.isin(y, y[~aside]) if train.n_classes else aside
            sides = [
                (fitted.inputs(rows.X[side]), y[side], None if weights is None else weights[side])
                for side in (~aside, aside)
            ]
            best = best_rounds(clone(estimator), sides[0], sides[1], model.patience, metric)
            if stopped := best + model.patience <= budget[1]:
                estimator.set_params(**{budget[0]: best})
        elif model.patience and "n_iter_no_change" in (options := estimator.get_params()):
            estimator.set_params(
                n_iter_no_change=model.patience,
                **{"early_stopping": True} if "early_stopping" in options else {},
            )
        elif model.patience:
            findings.append(
                Finding("patience-unused", f"{model.name} shows no rounds, so patience cannot stop it.")
            )
        estimator.fit(fitted.inputs(rows.X), y, **weighting)
    except (TypeError, ValueError) as error:
        raise InputError(f"{model.spec} cannot train on this data: {error}") from error
    seconds = time.perf_counter() - started
    fitted = replace(fitted, findings=tuple(findings))
    if not curves:
        return fitted
    held_out = None if validation is None else _gathered(validation, model)
    history = history_of(fitted, rows, held_out, seconds, metric)
    return replace(fitted, history=replace(history, stopped="early") if stopped else history)


def _gathered(source: Source, model: ExternalModel) -> Batch:
    batches, size, room = [], 0, psutil.virtual_memory().available / 4
    for shard in source.shards():
        batch = shard.load()
        batches.append(batch)
        size += 2 * batch.X.data.nbytes if batch.is_sparse else batch.X.nbytes
        _require_room(model, source.n_rows, size / max(sum(map(len, batches)), 1), room)
    stack = scipy.sparse.vstack if batches[0].is_sparse else np.vstack
    weights = [batch.weights for batch in batches if batch.weights is not None]
    y = np.concatenate([batch.y for batch in batches])
    return Batch(stack([batch.X for batch in batches]), y, np.concatenate(weights) if weights else None)


def _hand_over(estimator: Any, rows: Batch, factors: Any) -> np.ndarray | None:
    """The row weights to give an estimator that has class weights of its own, so that these count once.

    It learns class indices, so weights by label are set anew. As row weights, they also hold in calibration.
    """
    options = {
        option: dict(enumerate(factors.tolist()))
        for option, value in estimator.get_params().items()
        if option.rpartition("__")[2] in ("class_weight", "class_weights")
        and value not in (None, "balanced_subsample")
    }
    if "class_weight" in options and has_fit_parameter(estimator, "sample_weight"):
        estimator.set_params(class_weight=None)
        return rows.weights
    estimator.set_params(**options)
    return without_class_weights(rows, factors).weights


def _require_room(model: ExternalModel, rows: int, bytes_a_row: float, room: float) -> None:
    if rows * bytes_a_row > room:
        raise InputError(
            f"{model.name} trains in memory, and {rows:,} rows take {rows * bytes_a_row / 2**30:.1f} GB, more than "
            f"a quarter of what is free. Give it at most {int(room / bytes_a_row):,} rows, or use a built-in model; "
            "worthit learning-curve tells what the other rows would add."
        )


def _columns(rows: Batch, dense: bool, model: ExternalModel) -> tuple[np.ndarray, list[Finding]]:
    if not rows.is_sparse:
        return np.arange(rows.X.shape[1]), []
    counts = np.bincount(rows.X.indices, minlength=rows.X.shape[1])
    used = np.flatnonzero(counts)
    if not dense:
        return used, []
    kept = np.sort(used[np.argsort(-counts[used], kind="stable")[:MOST_DENSE_FEATURES]])
    _require_room(model, len(rows), 8 * len(kept), psutil.virtual_memory().available / 4)
    if len(kept) == len(used):
        return kept, []
    share = counts[kept].sum() / counts.sum()
    return kept, [
        Finding(
            "features-trimmed",
            f"{model.name} needs dense features, so it was given the {len(kept):,} most frequent of "
            f"{len(used):,}, which hold {share:.0%} of the values.",
            "A built-in model, or an estimator that takes sparse input, uses all of them.",
            {"kept": len(kept), "features": len(used)},
        )
    ]
