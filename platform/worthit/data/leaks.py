"""Finds a column that gives the target away by itself: wholly, on some rows, or only by being missing."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from worthit.data.parsing.columns import Column
from worthit.findings import Finding

# The share of a constant guess's error that a column must remove.
_TOO_GOOD = {"classes": 0.97, "numbers": 0.995}
# A leak in part must settle this share of the rows, or of a class's rows, and this many.
_PART, _LEAST_SETTLED = 0.2, 15
_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 10_000, 2_000_000


def find_leaks(
    columns: Sequence[Column], cells: pl.DataFrame, y: np.ndarray, classes: int, target: str
) -> list[Finding]:
    """Each row's target is guessed from the rows next to it in one column's order, or in its category."""
    if cells.height < _LEAST_ROWS or len(columns) < 2:
        return []
    # In a random order, or the neighbours among equal cells would be those of a file sorted by its target.
    order = np.random.default_rng(0).permutation(y.size)
    most = max(500, min(_MOST_ROWS, _MOST_CELLS // len(columns)))
    rows, wide = order[:most], order[: 10 * most]
    parsed, sample = cells[rows].to_dict(), y[rows]
    # Gaps are quick to count, so they are counted on enough rows to show a rare class.
    more = cells[wide].to_dict() if classes else {}
    _, counts = np.unique(sample, return_counts=True)
    varies = sample.size - counts.max() >= 10
    findings = []
    for column in (column for column in columns if column.kind != "vector"):
        name = column.name
        share = _explained(parsed[name], sample, counts if classes else None) if varies else 0.0
        marks = _marks_a_class(more[name], y[wide]) if classes else None
        if share >= _TOO_GOOD["classes" if classes else "numbers"] and not (marks and marks[0] > 0.97):
            findings.append(_finding(name, target, f"by itself it removes {share:.1%} of the error", share))
        elif part := marks or (varies and _leaks_in_part(parsed[name], sample, classes)):
            findings.append(_finding(name, target, part[1], part[0]))
    return findings[:5]


def _leaks_in_part(cells: pl.Series, y: np.ndarray, classes: int) -> tuple[float, str] | None:
    if not classes and (repeated := _repeats_the_target(cells, y)):
        return repeated
    filled = cells.is_not_null().to_numpy()
    there, elsewhere = y[filled], y[~filled]
    if min(there.size, elsewhere.size) < max(_LEAST_ROWS, 0.02 * y.size):
        return None
    if not classes:
        lower, upper = sorted(np.quantile(side, [0.01, 0.99]).tolist() for side in (there, elsewhere))
        if lower[1] < upper[0]:
            return 1.0, "the rows where it is missing and the others lie on either side of one value"
    counts = np.unique(there, return_counts=True)[1]
    if there.size < _PART * y.size or there.size - counts.max() < _LEAST_SETTLED:
        return None
    share = _explained(cells.drop_nulls(), there, counts if classes else None)
    if share < _TOO_GOOD["classes" if classes else "numbers"]:
        return None
    return float(
        filled.mean()
    ), f"on the {filled.mean():.0%} of the rows that have it, it leaves hardly any error"


def _marks_a_class(cells: pl.Series, y: np.ndarray) -> tuple[float, str] | None:
    """As a date of cancellation does: where it is filled in, or is not zero, every row has one and the same class."""
    missing = cells.is_null().to_numpy()
    marks = {"where it has a value": ~missing, "where it is missing": missing} if missing.any() else {}
    if cells.dtype.is_numeric():
        marks["where it is not zero"] = (cells != 0).fill_null(False).to_numpy()
    totals = np.bincount(y.astype(int))
    for where, marked in marks.items():
        counts = np.bincount(y[marked].astype(int), minlength=len(totals))
        label, settled = counts.argmax(), counts.max()
        is_pure = settled >= max(_LEAST_SETTLED, 0.99 * marked.sum(), _PART * totals[label])
        # A class that is the rule needs no leak to fill some rows.
        if is_pure and totals[label] < 0.7 * y.size and (totals[label] / y.size) ** settled < 1e-9:
            share = float(settled / totals[label])
            return share, f"{where}, the rows all have one class, and they are {share:.0%} of that class"
    return None


def _repeats_the_target(cells: pl.Series, y: np.ndarray) -> tuple[float, str] | None:
    """As a final price does that is entered for some rows: there, it is the target or a fixed multiple of it."""
    if not cells.dtype.is_numeric():
        return None
    x = cells.to_numpy()
    usable = np.isfinite(x) & (x != 0) & (y != 0)
    if usable.sum() < max(_LEAST_SETTLED, _PART * y.size):
        return None
    ratios = np.log(np.abs(y[usable] / x[usable]))
    # The most ratios within a twentieth of a percent, and the same for targets that belong to other rows.
    shuffled = np.log(np.abs(np.roll(y[usable], 1) / x[usable]))
    matching, by_chance = (
        (each.searchsorted(each + 5e-4) - np.arange(each.size)).max()
        for each in map(np.sort, (ratios, shuffled))
    )
    if matching < max(_LEAST_SETTLED, _PART * y.size, 10 * by_chance):
        return None
    return float(
        matching / y.size
    ), f"on {matching / y.size:.0%} of the rows it is the target, or a fixed multiple"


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


def _finding(name: str, target: str, how: str, share: float) -> Finding:
    return Finding(
        "target-leak",
        f"Column {name!r} gives the target {target!r} away: {how}.",
        f"If it is not known before the target is, leave it out with --drop {name}.",
        {"column": name, "explained": share},
    )
