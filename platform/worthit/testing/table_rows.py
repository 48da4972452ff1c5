"""A small table of every kind of column, for the checks of learners and transforms."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from worthit.data import load_dataset
from worthit.storage import load_folder
from worthit.tables import State, TableRows
from worthit.tables.predictors import save_state
from worthit.tables.rows import sampled_rows

_ROWS = 200


@cache
def example_rows(task: str) -> TableRows:
    random = np.random.default_rng(0)
    size, age = random.uniform(1, 5, _ROWS), random.uniform(0, 50, _ROWS)
    town = random.integers(0, 4, _ROWS)
    value = size**2 + 3 * town + random.uniform(0, 3, _ROWS)
    classes = {"regression": 0, "binary": 2, "multiclass": 3}[task]
    ranks = value.argsort().argsort() * classes // _ROWS
    frame = pl.DataFrame(
        {
            "size": size,
            "age": pl.Series(np.where(age < 5, np.nan, age), nan_to_null=True),
            "town": np.array(["north", "east", "south", "west"])[town],
            "sold": np.datetime64("2024-01-01") + random.integers(0, 700, _ROWS).astype("timedelta64[D]"),
            "y": np.array(["a", "b", "c"])[ranks] if classes else value,
        }
    )
    dataset = load_dataset(frame, "y", validation=0)
    return sampled_rows(dataset, dataset.whole())


def strange_cells(rows: TableRows) -> pl.DataFrame:
    """A row with a new category and a number out of range, and one that is empty."""
    row = rows.cells.head(1)
    return pl.concat([row.with_columns(town=pl.lit("nowhere"), size=pl.lit(100.0)), row.clear(1)])


def stored_and_loaded(folder: Path, plugin: Any, state: State) -> State:
    save_state(folder, "state", plugin, state)
    content, arrays = load_folder(folder, "state", 1)
    return content["values"] | arrays
