"""Features with a transform's columns in them."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from worthit.data import Column, Features, plain
from worthit.data.features.arrays import Arrays
from worthit.errors import InputError
from worthit.storage import load_folder, save_folder
from worthit.tables.learner import State
from worthit.tables.predictors import load_state, save_state
from worthit.tables.transform import Transform

_VERSION = 1
# Up to here a network trains several times as fast on a dense matrix.
_ALWAYS_DENSE_WIDTH = 400


@dataclass(frozen=True)
class TransformedFeatures(Features):
    """`columns` are still those that are read. `numeric` is fitted on the `measured` ones, which the transform gave."""

    transform: Transform
    state: State
    measured: list[Column]

    @property
    def sparse(self) -> bool:
        return self.width > _ALWAYS_DENSE_WIDTH and self.plain.sparse

    def extended(self, cells: pl.DataFrame) -> pl.DataFrame:
        return cells.with_columns(new_columns(self.transform, self.state, cells.select(list(self.inputs))))

    @cached_property
    def plain(self) -> Features:
        """The features of cells that are already extended."""
        return Features(self.original, self.measured, self.numeric, self.groups)

    def encode(self, cells: pl.DataFrame | Arrays, dtype: type = np.float64) -> Any:
        matrix = self.plain.encode(self.extended(plain(Arrays.of(cells).cells())), dtype)
        return matrix.toarray() if self.plain.sparse and not self.sparse else matrix

    def to_json(self) -> dict[str, Any]:
        return Features(self.original, self.columns, self.numeric, self.groups).to_json()

    def save(self, folder: Path) -> None:
        save_state(folder, "transform", self.transform, self.state)
        save_folder(folder, "transformed", _VERSION, {"columns": list(map(asdict, self.measured))})


def extended(features: Features, cells: pl.DataFrame) -> pl.DataFrame:
    """With the columns of the features' transform, if they have one."""
    return features.extended(cells) if isinstance(features, TransformedFeatures) else cells


def plain_features(features: Features) -> Features:
    """The features of such cells."""
    return features.plain if isinstance(features, TransformedFeatures) else features


def kinds_of(features: Features) -> dict[str, str]:
    """The kind of each of their columns."""
    measured = features.measured if isinstance(features, TransformedFeatures) else features.columns
    others = {name: kind for name, kind in features.inputs.items() if kind not in ("number", "date")}
    return {column.name: column.kind for column in measured} | others


def with_stored_transform(features: Features, folder: Path) -> Features:
    if not (folder / "transform.json").exists():
        return features
    measured = [Column(**column) for column in load_folder(folder, "transformed", _VERSION)[0]["columns"]]
    parts = features.original, features.columns, features.numeric, features.groups
    return TransformedFeatures(*parts, *load_state(folder, "transform", "transform"), measured)


def new_columns(transform: Transform, state: State, cells: pl.DataFrame) -> list[pl.Series]:
    """An infinite value, as of a division by zero, counts as missing."""
    columns = []
    with np.errstate(all="ignore"):
        made = transform.apply(state, cells)
    for name, given in made.items():
        values = np.asarray(given, np.float64)
        if values.shape != (cells.height,):
            raise InputError(f"The transform {transform.name} must give one number a row for {name!r}.")
        columns.append(pl.Series(name, np.where(np.isinf(values), np.nan, values), nan_to_null=True))
    return columns
