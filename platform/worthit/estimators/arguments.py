"""Checks and reads what an estimator is given."""

import contextlib
import dataclasses
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import (
    check_array,
)

from worthit import registry, tables
from worthit.errors import InputError
from worthit.training import Batch, Vector


def reads_cells(model: Any) -> bool:
    """Whether it is one such as `boosted` or `auto`, which trains on all of a table at once."""
    with contextlib.suppress(InputError):
        return model is not None and isinstance(
            registry.create("model", model), tables.TableLearner | tables.Portfolio
        )
    return False


def is_numeric(dtype: Any) -> bool:
    """Of a pandas or Polars column."""
    return bool(dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "iuf")


def learns_in_parts(estimator: Any) -> bool:
    return not reads_cells(estimator.model)


def without_unweighted(batch: Batch) -> Batch:
    """The batch less the rows that count for nothing, and so must not affect the scaling."""
    weights = batch.weights
    if weights is None or weights.all():
        return batch
    if not weights.any():
        raise InputError("Every sample weight is zero; at least one weight must be non-zero.")
    return batch.take(np.flatnonzero(weights))


def checked_weights(given: Any, rows: int) -> Vector:
    given = np.full(rows, given) if isinstance(given, Real) else given
    weights: Vector = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have the shape {(rows,)}, but has {weights.shape}.")
    if weights.min() < 0:
        raise InputError(f"sample_weight must not be negative, but holds {weights.min()}.")
    return weights


def with_options(plugin: Any, **given: Any) -> Any:
    kind: type = type(plugin)
    declared = registry.declared_options(kind)
    changes = {name: value for name, value in given.items() if value is not None}
    for name, value in changes.items():
        if name not in declared:
            raise InputError(f"{name}={value!r} was given, but {plugin.name} has no {name}.")
        changes[name] = declared[name].convert(plugin.name, value)
    return dataclasses.replace(plugin, **changes) if changes else plugin
