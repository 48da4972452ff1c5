"""Fits a model that reads a table's cells, such as `boosted` or `auto`, to an estimator's X and y."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from worthit import registry, tables
from worthit.data import VECTOR, load_dataset, load_frame
from worthit.experiments import Trial, TrialContext
from worthit.training import History

_TARGET, _WEIGHT = "target", "weight"
_FEWEST_ROWS_TO_RACE = 30


def frame_of(X: Any) -> pl.DataFrame:
    """A sparse matrix becomes one column of vectors."""
    if hasattr(X, "indptr"):
        entries = pa.StructArray.from_arrays(
            [X.indices.astype(np.int64), X.data.astype(float)], ["index", "value"]
        )
        return (
            pl.Series("x", pa.LargeListArray.from_arrays(X.indptr.astype(np.int64), entries))
            .cast(VECTOR)
            .to_frame()
        )
    frame = (
        pl.DataFrame(X, nan_to_null=True, orient="row")
        if isinstance(X, np.ndarray)
        else load_frame(X).block.frame
    )
    return frame.rename(lambda name: f"{name} (input)" if name.casefold() in (_TARGET, _WEIGHT) else name)


def fit_table(
    model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, n_classes: int, seed: int
) -> tuple[tables.TableModel, History]:
    """A data frame is read as `train` reads it. All columns of an array are numbers, and its rows independent."""
    if isinstance(model, tables.Portfolio):
        model.warm_up()
    started, frame, is_array = time.time(), frame_of(X), isinstance(X, np.ndarray) or hasattr(X, "indptr")
    numbers = ",".join(frame.columns) if isinstance(X, np.ndarray) else ""
    given = {_TARGET: y.astype(int) if n_classes else y} | ({} if weights is None else {_WEIGHT: weights})
    if isinstance(model, tables.Portfolio) and len(y) < _FEWEST_ROWS_TO_RACE:
        model = registry.create("model", "boosted")
    is_race = isinstance(model, tables.Portfolio)
    dataset = load_dataset(
        frame.with_columns(**given),
        _TARGET,
        validation="auto" if is_race else 0 if is_array else 0.2,
        split="random" if is_array else "auto",
        seed=seed,
        weight=None if weights is None else _WEIGHT,
        read={"number": numbers} if numbers else None,
        task="classification" if n_classes else "regression",
    )
    trial, context = Trial.of(model.name, model=model), TrialContext(seed)
    if is_race:
        task = tables.TableTask(tables.with_fewer_folds(dataset))
        result = task.fit(trial, replace(context, deadline=started + model.seconds))
        return task.model(trial, result, context), result.history
    whole = dataset.whole()
    fitted = tables.fit_fold(trial, dataset, whole, context, name="fit", curves=True)
    if not model.stops_early or fitted.history.rows == dataset.rows:
        return fitted.model, fitted.history
    rounds = tables.rounds_for_all(model, [fitted.history], dataset.rows)
    return tables.fit_fold(trial, dataset, whole, context, name="refit", rounds=rounds).model, fitted.history


def estimates(model: tables.TableModel, X: Any, n_classes: int) -> np.ndarray:
    """A class whose rows all had no weight has no chance."""
    is_sparse = "vector" in model.features.inputs.values()
    if is_sparse != hasattr(X, "indptr") and not hasattr(X, "columns"):
        X = sparse.csr_matrix(X) if is_sparse else X.toarray()
    frame = frame_of(X)
    names = [name for name in model.features.original.columns if name not in (_TARGET, _WEIGHT)]
    found = model.estimates_of(frame.rename(dict(zip(frame.columns, names, strict=True))))
    if not n_classes:
        return found
    chances = np.zeros((len(found), n_classes))
    chances[:, list(map(int, model.target.classes))] = found
    return chances
