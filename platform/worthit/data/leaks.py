"""Finds a column that gives the target away by itself."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from worthit.data.parsing.columns import Column
from worthit.findings import Finding

# The share of a constant guess's error that a column must remove.
_TOO_GOOD = {"classes": 0.97, "numbers": 0.995}
_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 10_000, 2_000_000


def find_leaks(
    columns: Sequence[Column], cells: pl.DataFrame, y: np.ndarray, classes: int, target: str
) -> list[Finding]:
    """Each row's target is guessed from the rows next to it in one column's order, or in its category."""
    if cells.height < _LEAST_ROWS or len(columns) < 2:
        return []
    # In a random order, or the neighbours among equal cells would be those of a file sorted by its target.
    rows = np.random.default_rng(0).permutation(y.size)[
        : max(500, min(_MOST_ROWS, _MOST_CELLS // len(columns)))
    ]
    parsed, y = cells[rows].to_dict(), y[rows]
    _, counts = np.unique(y, return_counts=True)
    if y.size - counts.max() < 10:
        return []
    findings = []
    for column in columns:
        if column.kind != "vector":
            share = _explained(parsed[column.name], y, counts if classes else None)
            if share >= _TOO_GOOD["classes" if classes else "numbers"]:
                findings.append(_finding(column.name, target, share))
    return findings[:5]


def _explained(cells: pl.Series, y: np.ndarray, counts: np.ndarray | None) -> float:
    is_number = cells.dtype.is_numeric()
    keys = (cells if is_number else cells.rank("dense")).to_numpy().astype(float)
    keys[np.isnan(keys)] = np.inf
    order = np.argsort(keys)
    keys, ordered = keys[order], y[order]
    same = keys[1:] == keys[:-1]
    # Among few values, the step from one to the next says nothing; names have no order at all.
    pairs = same if same.mean() > 0.8 else np.full(same.size, is_number)
    if not pairs.any():
        return 0.0
    left, right = ordered[:-1][pairs], ordered[1:][pairs]
    if counts is not None:
        # Passing from one class to the next is not an error.
        errors = max(0, int(np.count_nonzero(left != right)) - (0 if pairs is same else counts.size - 1))
        return float(1 - errors / left.size / (1 - np.square(counts / y.size).sum()))
    known = np.isfinite(keys)
    straight = (
        np.corrcoef(keys[known], ordered[known])[0, 1] ** 2
        if is_number and known.mean() > 0.9 and np.ptp(keys[known]) and np.ptp(ordered[known])
        else 0.0
    )
    return float(max(straight, 1 - np.square(left - right).mean() / (2 * y.var())))


def _finding(name: str, target: str, share: float) -> Finding:
    return Finding(
        "target-leak",
        f"Column {name!r} gives the target {target!r} away: by itself it removes {share:.1%} of the error.",
        f"If it is not known before the target is, leave it out with --drop {name}.",
        {"column": name, "explained": share},
    )
