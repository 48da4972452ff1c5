"""A small description of a table, kept with a model, and what has changed between two of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from worthit.data.files.limits import check_format
from worthit.data.files.names import match_columns
from worthit.data.files.notes import listed
from worthit.data.parsing.columns import Column
from worthit.findings import Finding

FORMAT = 1

_QUANTILES = (np.arange(50) + 0.5) / 50
_MOST_CATEGORIES = 30
_MOST_ROWS = 20_000
_COLLAPSE = 0.5
# The share of a column's rows that must have moved, beyond what chance explains.
_LEAST_SHIFT = 0.1


def profile_of(columns: Sequence[Column], cells: pl.DataFrame, rows: int) -> dict[str, Any]:
    """JSON: the row count, and each column's kind, missing share, and quantiles or commonest categories."""
    count = max(1000, min(_MOST_ROWS, 2_000_000 // len(columns)))
    if cells.height > count:
        cells = cells[np.random.default_rng(0).choice(cells.height, count, replace=False)]
    parsed = cells.to_dict()
    described = {column.name: _described(column, parsed[column.name]) for column in columns}
    return {"format": FORMAT, "rows": rows, "sampled": cells.height, "columns": described}


def compare_profiles(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Finding]:
    """Findings for changed columns, a collapse in row count, and a shift in the data."""
    check_format("The profile of the data", max(old["format"], new["format"]), FORMAT)
    before, after = old["columns"], new["columns"]
    matches = match_columns(list(after), before)
    retyped = [name for name, now in matches.items() if before[name]["kind"] != after[now]["kind"]]
    changes = {
        "gone": [name for name in before if name not in matches],
        "new": sorted(set(after) - set(matches.values())),
        "of another kind": retyped,
    }
    findings = []
    if said := [f"{how}: {listed(names)}" for how, names in changes.items() if names]:
        message = f"The columns have changed since the last model ({'; '.join(said)})."
        findings.append(
            Finding("columns-changed", message, "Check the export, and whatever sends rows for prediction.")
        )
    if new["rows"] < _COLLAPSE * old["rows"]:
        message = f"The data has {new['rows']:,} rows, down from {old['rows']:,}."
        evidence = {"rows": new["rows"], "rows_before": old["rows"]}
        findings.append(Finding("rows-collapsed", message, "Check that the export finished.", evidence))
    chance = math.sqrt(1 / max(1, old["sampled"]) + 1 / max(1, new["sampled"]))
    shifts = {
        now: _shift(before[name], after[now], chance) for name, now in matches.items() if name not in retyped
    }
    if shifted := sorted((name for name, shift in shifts.items() if shift), key=lambda name: -shifts[name]):
        most = shifted[0]
        message = f"The values have shifted in {listed(shifted)}; in {most!r}, {shifts[most]:.0%} of the rows moved."
        action = "If the world has changed, retraining follows it. If a unit or a code has, mend the export."
        findings.append(Finding("data-shift", message, action, {"column": most, "shift": shifts[most]}))
    return findings


def _described(column: Column, cells: pl.Series) -> dict[str, Any]:
    known = cells.drop_nulls() if cells.has_nulls() else cells
    described: dict[str, Any] = {"kind": column.kind, "missing": cells.null_count() / max(1, cells.len())}
    # Dates move on in any table that grows, so only their gaps are compared.
    if not known.len() or column.kind == "date":
        return described
    if column.kind == "category":
        counts = known.alias("level").value_counts().sort("count", "level", descending=[True, False])
        shares = {category: count / cells.len() for category, count in counts.head(_MOST_CATEGORIES).rows()}
        return described | {"levels": shares}
    sizes = known.str.len_chars() if column.kind == "text" else known
    sizes = known.list.len() if column.kind == "vector" else sizes
    ordered = np.sort(sizes.cast(pl.Float32).to_numpy().clip(-3e38, 3e38))
    return described | {"quantiles": ordered[(_QUANTILES * ordered.size).astype(int)].tolist()}


def _shift(old: Mapping[str, Any], new: Mapping[str, Any], chance: float) -> float:
    """The Kolmogorov-Smirnov or total variation distance, or 0 if it is small or could be chance."""
    distance, allowed = abs(old["missing"] - new["missing"]), 2 * chance
    if "quantiles" in old and "quantiles" in new:
        points = old["quantiles"] + new["quantiles"]
        below = [np.searchsorted(side["quantiles"], points, "right") / _QUANTILES.size for side in (old, new)]
        known = 1 - max(old["missing"], new["missing"])
        distance = max(distance, float(np.abs(below[0] - below[1]).max()) * known)
    elif "levels" in old and "levels" in new:
        # A level outside a full list may be just short of its last.
        floor = max(
            min(side["levels"].values()) if len(side["levels"]) == _MOST_CATEGORIES else 0
            for side in (old, new)
        )
        categories = old["levels"].keys() | new["levels"].keys()
        gaps = [
            abs(max(floor, old["levels"].get(category, 0)) - max(floor, new["levels"].get(category, 0)))
            for category in categories
        ]
        distance = (math.fsum(gaps) + distance) / 2
        allowed = chance * (1.5 + 0.4 * math.sqrt(len(categories)))
    return distance if distance > max(_LEAST_SHIFT, allowed) else 0.0
