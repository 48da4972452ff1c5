"""What every transform has to do."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from worthit.tables import State, TableRows, Transform
from worthit.tables.transformed import new_columns
from worthit.testing.kit import require
from worthit.testing.table_rows import example_rows, stored_and_loaded, strange_cells


def gives_a_number_for_each_row(transform: Transform) -> None:
    for rows, state, made in _cases(transform):
        others = {name for name, kind in rows.kinds.items() if kind != "number"}
        require(not others & set(made.columns), "it may replace only columns of numbers")
        strange = _applied(transform, state, rows, strange_cells(rows))
        require(
            strange.columns == made.columns, "missing values and new categories must give the same columns"
        )


def treats_each_row_alone(transform: Transform) -> None:
    for rows, state, made in _cases(transform):
        alone = _applied(transform, state, rows, rows.cells[-1:])
        require(
            _agree(alone, made[-1:]), "a row's values depend on the other rows; learn what is needed in fit"
        )


def survives_saving_and_loading(transform: Transform) -> None:
    for rows, state, made in _cases(transform):
        with tempfile.TemporaryDirectory() as folder:
            loaded = stored_and_loaded(Path(folder), transform, state)
        require(
            _agree(_applied(transform, loaded, rows, rows.cells), made), "the stored state gives other values"
        )


def the_rows_decide_the_result(transform: Transform) -> None:
    for rows, _, made in _cases(transform):
        again = _applied(transform, transform.fit(rows), rows, rows.cells)
        require(_agree(again, made), "two fits on the same rows give other values")


def _cases(transform: Transform) -> Iterator[tuple[TableRows, State, pl.DataFrame]]:
    for task in ("regression", "binary", "multiclass"):
        rows = example_rows(task)
        state = transform.fit(rows)
        yield rows, state, _applied(transform, state, rows, rows.cells)


def _applied(transform: Transform, state: State, rows: TableRows, cells: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(new_columns(transform, state, cells.select(list(rows.kinds))))


def _agree(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    return one.columns == other.columns and np.allclose(one.to_numpy(), other.to_numpy(), equal_nan=True)
