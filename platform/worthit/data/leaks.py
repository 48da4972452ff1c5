"""Finds a column that gives the target away by itself: wholly, on some rows, or only by being missing."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from worthit.data.cells.text import as_ranks
from worthit.data.features.moments import blocks
from worthit.data.parsing.columns import Column
from worthit.findings import Finding

# The share of a constant guess's error that a column must remove.
_TOO_GOOD = {"classes": 0.97, "numbers": 0.995}
# A leak in part must settle this share of the rows, or of a class's rows, and this many.
_PART, _LEAST_SETTLED = 0.2, 15
_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 10_000, 2_000_000
_ENDS = np.array([0.01, 0.99])

# The share that it explains or settles, and how.
Leak = tuple[float, str]


def find_leaks(
    columns: Sequence[Column], cells: pl.DataFrame, y: np.ndarray, classes: int, target: str
) -> list[Finding]:
    """Each row's target is guessed from the rows next to it in one column's order, or in its category."""
    if cells.height < _LEAST_ROWS or len(columns) < 2:
        return []
    # In a random order, or the neighbours among equal cells would be those of a file sorted by its target.
    most = max(500, min(_MOST_ROWS, _MOST_CELLS // len(columns)))
    order = np.random.default_rng(0).choice(y.size, min(y.size, most * (10 if classes else 1)), replace=False)
    every, rows = cells.to_dict(), order[:most]
    parsed = [every[column.name] for column in columns if column.kind != "vector"]
    marks = _marks_of_classes(parsed, y, order) if classes else {}
    varies = rows.size - np.unique(y[rows], return_counts=True)[1].max() >= 10
    leaks, findings = _leaks(parsed, y, rows, classes) if varies else {}, []
    for index in sorted(marks.keys() | leaks.keys())[:5]:
        is_whole, leak = leaks.get(index, (False, None))
        mark = marks.get(index)
        share, how = mark if mark and (mark[0] > 0.97 or not is_whole) else leak  # type: ignore[misc]
        findings.append(_finding(parsed[index].name, target, how, share))
    return findings


def _leaks(
    parsed: list[pl.Series], y: np.ndarray, rows: np.ndarray, classes: int
) -> dict[int, tuple[bool, Leak]]:
    """By the column's place: whether it leaks wholly, and how."""
    is_number, y = np.array([cells.dtype.is_numeric() for cells in parsed]), y[rows]
    sampled = [
        (cells.to_numpy()[rows] if number else as_ranks(cells.gather(rows))).astype(float, copy=False)
        for cells, number in zip(parsed, is_number, strict=True)
    ]
    found, first = {}, 0
    for block in blocks(sampled):
        numbers, gaps = is_number[first : first + len(block)], np.isnan(block).sum(axis=1)
        shares = _explained(block, numbers, y, classes)
        whole = shares >= _TOO_GOOD["classes" if classes else "numbers"]
        multiple = numbers & (not classes and _may_repeat_the_target(block, y))
        gappy = np.minimum(gaps, y.size - gaps) >= max(_LEAST_ROWS, 0.02 * y.size)
        for line in np.flatnonzero(whole | multiple | gappy).tolist():
            leak = (
                (
                    whole[line]
                    and (float(shares[line]), f"by itself it removes {shares[line]:.1%} of the error")
                )
                or (multiple[line] and _repeats_the_target(block[line], y))
                or (gappy[line] and _leaks_in_part(block[line], numbers[line], y, classes))
            )
            if leak:
                found[first + line] = whole[line], leak
        first += len(block)
    return found


def _leaks_in_part(keys: np.ndarray, is_number: bool, y: np.ndarray, classes: int) -> Leak | None:
    filled = ~np.isnan(keys)
    there, ordered = y[filled], np.sort(y[filled])
    if not classes:
        sides = ordered, np.sort(y[~filled])
        lower, upper = sorted(
            np.interp(_ENDS * (one.size - 1), np.arange(one.size), one).tolist() for one in sides
        )
        if lower[1] < upper[0]:
            return 1.0, "the rows where it is missing and the others lie on either side of one value"
    commonest = np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))).max()
    if there.size < _PART * y.size or there.size - commonest < _LEAST_SETTLED:
        return None
    explained = _explained(keys[None, filled], np.array([is_number]), there, classes)[0]
    if explained < _TOO_GOOD["classes" if classes else "numbers"]:
        return None
    share = there.size / y.size
    return share, f"on the {share:.0%} of the rows that have it, it leaves hardly any error"


def _marks_of_classes(parsed: list[pl.Series], y: np.ndarray, rows: np.ndarray) -> dict[int, Leak]:
    """As a date of cancellation does: where it is filled in, or is not zero, every row has one and the same class.

    That is quick to count, so it is counted on enough rows to show a rare class.
    """
    rows = np.sort(rows)
    rows = rows[np.argsort(y[rows], kind="stable")]
    _, starts, totals = np.unique(y[rows], return_index=True, return_counts=True)
    values = [
        cells.to_numpy() if cells.dtype.is_numeric() else np.where(cells.is_null().to_numpy(), np.nan, 0)
        for cells in parsed
    ]
    counted = [
        np.add.reduceat([np.isnan(one), abs(one) > 0], starts, 2, np.int32) for one in blocks(values, rows)
    ]
    missing, nonzero = np.concatenate([np.zeros((2, 0, len(starts))), *counted], axis=1)
    filled = (totals - missing) * missing.any(axis=1)[:, None]
    found: dict[int, Leak] = {}
    for where, counts in {
        "it has a value": filled,
        "it is missing": missing,
        "it is not zero": nonzero,
    }.items():
        settled, total = counts.max(axis=1), totals[counts.argmax(axis=1)]
        is_pure = (settled >= np.maximum(0.99 * counts.sum(axis=1), _PART * total)) & (
            settled >= _LEAST_SETTLED
        )
        # A class that is the rule needs no leak to fill some rows.
        for index in np.flatnonzero(
            is_pure & (total < 0.7 * rows.size) & ((total / rows.size) ** settled < 1e-9)
        ):
            share = float(settled[index] / total[index])
            how = f"where {where}, the rows all have one class, and they are {share:.0%} of that class"
            found.setdefault(int(index), (share, how))
    return found


@np.errstate(all="ignore")
def _may_repeat_the_target(block: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each line, whether enough of its ratios to the target are close together."""
    ratios, reach = np.sort(abs(y / block)), int(max(_LEAST_SETTLED, _PART * y.size)) - 1
    return (ratios[:, reach:] < 1.001 * ratios[:, :-reach]).any(axis=1)


def _repeats_the_target(x: np.ndarray, y: np.ndarray) -> Leak | None:
    """As a final price does that is entered for some rows: there, it is the target or a fixed multiple of it."""
    usable = np.isfinite(x) & (x != 0) & (y != 0)
    # The most ratios within a twentieth of a percent, and the same for targets that belong to other rows.
    ratios = (np.sort(np.log(abs(each / x[usable]))) for each in (y[usable], np.roll(y[usable], 1)))
    matching, by_chance = ((each.searchsorted(each + 5e-4) - np.arange(each.size)).max() for each in ratios)
    if matching < max(_LEAST_SETTLED, _PART * y.size, 10 * by_chance):
        return None
    share = float(matching / y.size)
    return share, f"on {share:.0%} of the rows it is the target, or a fixed multiple"


@np.errstate(all="ignore")
def _explained(block: np.ndarray, is_number: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """For each line of the block, the share of a constant guess's error that it removes."""
    known = ~np.isnan(block)
    keys = block if known.all() else np.where(known, block, np.inf)
    steps, keys = np.diff(y.take(np.argsort(keys))), np.sort(keys)
    same = keys[:, 1:] == keys[:, :-1]
    # Among few values, the step from one to the next says nothing; names have no order at all.
    few = np.count_nonzero(same, axis=1) > 0.8 * same.shape[1]
    pairs = np.where(few, np.count_nonzero(same, axis=1), same.shape[1] * is_number)
    steps[few] *= same[few]
    if classes:
        counts = np.bincount(y.astype(int))
        # Passing from one class to the next is not an error.
        errors = (np.count_nonzero(steps, axis=1) - ~few * (np.count_nonzero(counts) - 1)).clip(0)
        return np.where(pairs, 1 - errors / pairs / (1 - np.square(counts / y.size).sum()), 0)
    stepwise = 1 - np.einsum("ij,ij->i", steps, steps) / pairs / (2 * y.var())
    sizes = np.count_nonzero(known, axis=1)[:, None]
    first, second = (np.where(known, one, 0) for one in (block, y))
    for one in (first, second):
        one -= one.sum(axis=1, keepdims=True) / sizes
        one *= known
    xy, xx, yy = (
        np.einsum("ij,ij->i", *pair) for pair in ((first, second), (first, first), (second, second))
    )
    is_line = is_number & (sizes[:, 0] > 0.9 * y.size) & (np.fmax.reduce(block, axis=1) > keys[:, 0])
    return np.where(pairs, np.fmax(stepwise, np.where(is_line, xy / xx * xy / yy, 0)), 0)


def _finding(name: str, target: str, how: str, share: float) -> Finding:
    return Finding(
        "target-leak",
        f"Column {name!r} gives the target {target!r} away: {how}.",
        f"If it is not known before the target is, leave it out with --drop {name}.",
        {"column": name, "explained": share},
    )
