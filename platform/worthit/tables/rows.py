"""A fold's rows, as a learner or a transform is given them."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from worthit.data import Dataset, TableFold, group_hashes, plain, stacked
from worthit.findings import Finding
from worthit.tables.learner import TableRows
from worthit.tables.metrics import labels_in
from worthit.tables.transformed import extended, kinds_of, plain_features
from worthit.training import class_factors

# Of a streamed table, as many rows are held in memory as have this many cells.
MOST_CELLS = 60_000_000
_gathered: WeakKeyDictionary[TableFold, tuple[TableRows, list[Finding]]] = WeakKeyDictionary()


def rows_of(dataset: Dataset, fold: TableFold, cells: pl.DataFrame, units: np.ndarray) -> TableRows:
    features, split = fold.encoder.features, dataset.split
    kinds = kinds_of(features)
    cells, features = extended(features, cells), plain_features(features)
    if split.name == "group" and len(kinds) > 1:
        # The rows to predict are of other groups, so what was learned of these would only mislead.
        kinds.pop(split.column or "", None)
    time = split.column if split.ordered and split.column in kinds else None
    y, weights = labels_in(fold, cells), fold.encoder.plan.weights(cells)
    return TableRows(features, kinds, cells, y, units, weights, len(dataset.classes), time)


def training_rows(dataset: Dataset, fold: TableFold) -> tuple[TableRows, list[Finding]]:
    if not dataset.streamed or fold.source is None:
        return sampled_rows(dataset, fold), []
    if fold not in _gathered:
        _gathered[fold] = _gather(dataset, fold)
    return _gathered[fold]


def _gather(dataset: Dataset, fold: TableFold) -> tuple[TableRows, list[Finding]]:
    encoder, total = fold.encoder, fold.train.n_rows
    share, random = MOST_CELLS / (total * len(encoder.plan.columns)), np.random.default_rng(0)
    parts = []
    for shard in fold.train.shards():
        cells = encoder.training_rows(shard.partition).cells()  # type: ignore[attr-defined]
        parts.append(plain(cells.filter(random.random(cells.height) < share)))
    cells = stacked(parts)
    message = f"This model trains in memory, so it was given a random {cells.height:,} of the {total:,} rows."
    action = "worthit learning-curve tells what the other rows would add."
    findings = [Finding("rows-sampled", message, action, {"rows": cells.height})] if share < 1 else []
    return rows_of(dataset, fold, cells, _units(dataset, fold, cells)), findings


def sampled_rows(dataset: Dataset, fold: TableFold) -> TableRows:
    """The training rows that are in memory: all of them, unless the table is streamed."""
    cells = fold.training_cells
    in_split = not dataset.streamed and len(dataset.split.units) == len(fold.chosen)
    units = dataset.split.units[fold.chosen] if in_split else _units(dataset, fold, cells)
    return rows_of(dataset, fold, cells, units)


def held_out_rows(dataset: Dataset, fold: TableFold) -> TableRows | None:
    return rows_of(dataset, fold, fold.held_out.cells, fold.units) if fold.held_out.cells.height else None


def balanced(train: TableRows, *others: TableRows | None) -> list[TableRows | None]:
    """All of them under the class weights that make the training rows' classes count the same."""
    totals = np.bincount(train.y.astype(int), train.weights, train.n_classes).astype(float)
    factors = class_factors("balanced", range(train.n_classes), totals)

    def weighted(rows: TableRows) -> TableRows:
        return replace(
            rows, weights=factors[rows.y.astype(int)] * (1 if rows.weights is None else rows.weights)
        )

    return [rows and weighted(rows) for rows in (train, *others)]


def _units(dataset: Dataset, fold: TableFold, cells: pl.DataFrame) -> np.ndarray:
    rule, column = fold.encoder.plan.split, dataset.split.column
    if column and dataset.split.ordered:
        return cells.get_column(column).fill_null(-np.inf).to_numpy()
    draws = rule.draws_of_whole(cells)
    return group_hashes(cells.get_column(column), draws, rule.seed) if column else draws
