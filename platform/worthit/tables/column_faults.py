"""Ways in which one column of an export breaks, and whether the champion relies on that column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from worthit import data
from worthit.data import Dataset
from worthit.experiments import soundness
from worthit.reporting import rounded
from worthit.tables.model import TableModel

_FEWEST_ROWS, _MOST_ROWS = 20, 2000
_SAMPLE_ROWS, _MOST_SAMPLED_COLUMNS = 200, 300


def damage(
    name: str, cells: pl.Series, before: Mapping[str, Any], is_new: np.ndarray | None
) -> tuple[str, np.ndarray | None]:
    """How a column differs from its profile `before`, in all rows or else in the new ones, and in which."""
    for where, rows in (("", None), (" in the new rows", is_new)):
        part = cells if rows is None else cells.filter(rows)
        if part.len() < _FEWEST_ROWS:
            continue
        missing = part.null_count() / part.len()
        if before["missing"] < 0.7 and missing >= (1 + before["missing"]) / 2:
            return f"column {name!r} is {missing:.0%} empty{where}", rows
        # One night's rows may well share a value, such as their month, but not a zero that was never seen.
        if part.n_unique() == 1 and _has_varied(before) and (rows is None or _is_odd_zero(part[0], before)):
            return f"column {name!r} has one and the same value{where}", rows
        if before["kind"] == "number" and "quantiles" in before and part.count():
            low, typical, high = np.quantile(part.drop_nulls().abs().to_numpy(), [0.25, 0.5, 0.75])
            least, lower, usual, most = np.quantile(np.abs(before["quantiles"]), [0, 0.25, 0.5, 1])
            if low > soundness.OTHER_UNIT * most > 0 or (least > 0 and soundness.OTHER_UNIT * high < lower):
                return (
                    f"column {name!r} is about {rounded(typical)}{where}, where it was {rounded(usual)}",
                    rows,
                )
    return "", None


def effect(champion: TableModel, frame: pl.DataFrame, name: str, before: Mapping[str, Any]) -> float:
    """The mean square by which the champion's predictions move, if the column is filled with values as it had them."""
    frame, random = frame.head(_MOST_ROWS), np.random.default_rng(0)
    if before["kind"] == "number" and "quantiles" in before:
        drawn = random.choice(before["quantiles"], frame.height)
    elif shares := before.get("levels"):
        drawn = random.choice(
            list(shares), frame.height, p=np.array(list(shares.values())) / sum(shares.values())
        )
    else:
        # A profile has no examples of dates or of text, so these are taken to matter.
        return np.inf
    now, usual = (champion.estimates_of(each) for each in (frame, frame.with_columns(pl.Series(name, drawn))))
    return float(np.square(now - usual).mean())


def sample_rows(dataset: Dataset, model: TableModel) -> dict[str, Any]:
    """JSON: for a few rows, a hash of each cell and of the label, and what the model predicts."""
    cells, columns = dataset.held_out.cells, [*model.features.columns, model.target.column]
    if len(columns) > _MOST_SAMPLED_COLUMNS or not cells.height:
        return {}
    rows = np.unique(np.linspace(0, cells.height - 1, _SAMPLE_ROWS).astype(int))
    hashes = {column.name: _hashes(column, cells[column.name].gather(rows)).tolist() for column in columns}
    return {"hashes": hashes, "predictions": model.estimates_of(dataset.validation_rows[rows]).tolist()}


def scrambled(
    champion: TableModel, parsed: Mapping[str, pl.Series], predictions: np.ndarray
) -> tuple[str, float]:
    """The column that has changed in rows that are otherwise the champion's own, as after a bad join, and its effect.

    `parsed` has the champion's columns and target. A row's hash is the sum of its cells', so one can be taken out.
    """
    stored = champion.origin.get("sample_rows")
    if not stored or np.shape(stored["predictions"])[1:] != predictions.shape[1:]:
        return "", 0.0
    old = {name: np.array(hashes, np.uint32) for name, hashes in stored["hashes"].items()}
    columns = [*champion.features.columns, champion.target.column]
    new = {column.name: _hashes(column, parsed[column.name]) for column in columns}
    before, after = (np.sum(list(side.values()), axis=0, dtype=np.uint32) for side in (old, new))
    unchanged = np.isin(before, after).sum()
    for name in champion.features.inputs if unchanged < 0.8 * len(before) else ():
        others = after - new[name]
        _, sampled, rows = np.intersect1d(before - old[name], others, return_indices=True)
        # The other columns must tell the rows apart, or these would match by chance.
        if len(rows) >= max(_FEWEST_ROWS, 1.3 * unchanged) and len(np.unique(others)) > 0.9 * len(others):
            return name, float(np.square(predictions[rows] - np.array(stored["predictions"])[sampled]).mean())
    return "", 0.0


def _hashes(column: data.Column, cells: pl.Series) -> np.ndarray:
    return data.HoldoutRule([column], 0, 0).hashes(cells.alias(column.name).to_frame())


def _has_varied(described: Mapping[str, Any]) -> bool:
    if quantiles := described.get("quantiles"):
        return bool(quantiles[5] != quantiles[-6])
    return max(described.get("levels", {}).values(), default=1) < 0.9


def _is_odd_zero(value: object, described: Mapping[str, Any]) -> bool:
    return value == 0 and described["kind"] == "number" and 0 not in described["quantiles"]
