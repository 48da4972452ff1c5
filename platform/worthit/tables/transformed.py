"""Features and folds with a transform's columns in them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from worthit.data import Column, Dataset, Features, TableFold
from worthit.data.encoding import Encoder
from worthit.data.features.moments import Moments
from worthit.data.features.numeric import Numeric, measures
from worthit.errors import InputError
from worthit.storage import load_folder, save_folder
from worthit.tables.learner import State
from worthit.tables.predictors import load_state, save_state
from worthit.tables.rows import sampled_rows
from worthit.tables.transform import Transform
from worthit.training import Batch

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
    def kinds(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.measured} | {
            name: kind for name, kind in self.inputs.items() if kind not in ("number", "date")
        }

    @property
    def sparse(self) -> bool:
        return self.width > _ALWAYS_DENSE_WIDTH and self.plain.sparse

    def extended(self, cells: pl.DataFrame) -> pl.DataFrame:
        return cells.with_columns(new_columns(self.transform, self.state, cells.select(list(self.inputs))))

    @cached_property
    def plain(self) -> Features:
        """The features of cells that are already extended."""
        return Features(self.original, self.measured, self.numeric, self.groups)

    def encode(self, cells: pl.DataFrame, dtype: type = np.float64) -> Any:
        matrix = self.plain.encode(self.extended(cells), dtype)
        return matrix.toarray() if self.plain.sparse and not self.sparse else matrix

    def to_json(self) -> dict[str, Any]:
        return Features(self.original, self.columns, self.numeric, self.groups).to_json()

    def save(self, folder: Path) -> None:
        save_state(folder, "transform", self.transform, self.state)
        save_folder(folder, "transformed", _VERSION, {"columns": list(map(asdict, self.measured))})


class _Encoder(Encoder):
    def training_batch(self, cells: pl.DataFrame, lines: range | np.ndarray) -> Batch:
        return self.batch(cells.filter(~self.plan.split.hold_out_of_partition(cells, lines)))


def transformed_fold(transform: Transform, dataset: Dataset, fold: TableFold) -> TableFold:
    rows, base = sampled_rows(dataset, fold), fold.encoder.features
    state = transform.fit(rows)
    new = new_columns(transform, state, rows.cells.select(list(base.inputs)))
    for column in new:
        if column.name in rows.cells and base.inputs.get(column.name) != "number":
            raise InputError(f"The transform {transform.name} may not replace the column {column.name!r}.")
    columns = [*base.columns, *(Column(one.name, "number") for one in new if one.name not in base.inputs)]
    moments = Moments.of(measures(columns, rows.cells.with_columns(new)), len(rows), rows.weights)
    numeric, used = Numeric.fit(columns, moments)
    measured = [column for column in columns if column.name in used]
    features = TransformedFeatures(
        base.original, base.columns, numeric, base.groups, transform, state, measured
    )
    return replace(
        fold, encoder=_Encoder(fold.encoder.plan, features, fold.encoder.target, fold.encoder.dtype)
    )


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
