"""Ways in which one column of an export breaks, and whether the champion relies on that column."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from worthit import data
from worthit.data import Dataset
from worthit.experiments import soundness
from worthit.reporting import rounded
from worthit.tables.model import TableModel

_FEWEST_ROWS, _MOST_ROWS = 20, 2000
_SAMPLE_ROWS, _MOST_SAMPLED_COLUMNS, _MOST_MOVED_COLUMNS = 200, 300, 30


def damage(
    name: str, cells: pl.Series, before: Mapping[str, Any], is_new: np.ndarray | None
) -> tuple[str, np.ndarray | None]:
    """How a column differs from its profile `before`, in all rows or else in the new ones, and in which."""
    for where, rows in (("", None), (" in the new rows", is_new)):
        part = cells if rows is None else cells.filter(rows)
        if part.len() < _FEWEST_ROWS:
            continue
        missing = part.null_count() / part.len()
        # A column that often has gaps has them in runs, as when a survey skips a question in some years.
        if before["missing"] < (0.7 if rows is None else 0.2) and missing >= (1 + before["missing"]) / 2:
            return f"column {name!r} is {missing:.0%} empty{where}", rows
        # One night's rows may well share a value, such as their month, but not a zero that was never seen.
        if part.n_unique() == 1 and _has_varied(before) and (rows is None or _is_odd_zero(part[0], before)):
            return f"column {name!r} has one and the same value{where}", rows
        if before["kind"] == "number" and (sizes := _other_unit(part, before.get("quantiles", []))):
            return (
                f"column {name!r} is about {rounded(sizes[0])}{where}, where it was {rounded(sizes[1])}",
                rows,
            )
    return "", None


def swapped(parsed: Mapping[str, pl.Series], described: Mapping[str, Any], is_new: np.ndarray | None) -> str:
    """Two columns of numbers, each of which now has the values that the other had in its profile."""
    before = {
        name: np.array(described[name]["quantiles"])
        for name in list(parsed)[:_MOST_SAMPLED_COLUMNS]
        if described[name]["kind"] == "number" and "quantiles" in described[name]
    }
    for where, rows in (("", None), (" in the new rows", is_new)):
        parts = {name: parsed[name] if rows is None else parsed[name].filter(rows) for name in before}
        now = {name: _spread_sample(part) for name, part in parts.items() if part.count() >= _FEWEST_ROWS}
        shifts = {name: _distance(values, before[name]) for name, values in now.items()}
        moved = [name for name in now if shifts[name] > 0.3 + len(now[name]) ** -0.5]
        for pair in combinations(moved[:_MOST_MOVED_COLUMNS], 2):
            if all(_distance(now[one], before[other]) < shifts[one] / 3 for one, other in (pair, pair[::-1])):
                return f"columns {pair[0]!r} and {pair[1]!r} seem to have been swapped{where}"
    return ""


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
    sample = cells[np.unique(np.linspace(0, cells.height - 1, _SAMPLE_ROWS).astype(int))]
    hashes = {column.name: _hashes(column, sample[column.name]).tolist() for column in columns}
    return {"hashes": hashes, "predictions": model.estimates(sample).tolist()}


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
    before, after = (np.add.reduce(list(side.values()), dtype=np.uint32) for side in (old, new))
    unchanged = np.isin(before, after).sum()
    for name in champion.features.inputs if unchanged < 0.8 * len(before) else ():
        others = after - new[name]
        _, sampled, rows = np.intersect1d(before - old[name], others, return_indices=True)
        # The other columns must tell the rows apart, or these would match by chance.
        if len(rows) >= max(_FEWEST_ROWS, 1.3 * unchanged) and len(np.unique(others)) > 0.9 * len(others):
            return name, float(np.square(predictions[rows] - np.array(stored["predictions"])[sampled]).mean())
    return "", 0.0


def _other_unit(cells: pl.Series, quantiles: Sequence[float]) -> tuple[float, float] | None:
    """The typical size now and before, if the two lie a unit apart. A zero is the same in any unit."""
    now, before = (np.abs(x[x != 0]) for x in (_spread_sample(cells), np.array(quantiles)))
    if min(len(now), len(before)) < _FEWEST_ROWS / 2:
        return None
    typical, unit = float(np.median(now)), soundness.OTHER_UNIT
    # An amount that can be tiny, as rainfall can, may be so for a whole day.
    if typical > unit * before.max() or unit * np.quantile(now, 0.75) < np.quantile(before, 0.1):
        return typical, float(np.median(before))
    return None


def _spread_sample(cells: pl.Series) -> np.ndarray:
    """Sorted, and as precise as a profile's quantiles."""
    return np.sort(cells.drop_nulls().gather_every(cells.len() // _MOST_ROWS + 1).cast(pl.Float32).to_numpy())


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """Kolmogorov and Smirnov's, between two sorted samples."""
    points = np.concatenate([first, second])
    below = [side.searchsorted(points, "right") / len(side) for side in (first, second)]
    return float(np.abs(below[0] - below[1]).max())


def _hashes(column: data.Column, cells: pl.Series) -> np.ndarray:
    return data.HoldoutRule([column], 0, 0).hashes(cells.alias(column.name).to_frame())


def _has_varied(described: Mapping[str, Any]) -> bool:
    if quantiles := described.get("quantiles"):
        return bool(quantiles[5] != quantiles[-6])
    return max(described.get("levels", {}).values(), default=1) < 0.9


def _is_odd_zero(value: object, described: Mapping[str, Any]) -> bool:
    return value == 0 and described["kind"] == "number" and 0 not in described["quantiles"]
