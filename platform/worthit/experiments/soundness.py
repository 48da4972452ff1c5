"""The first question of promotion: is the new data sound? Each test returns the cause of a hold, or nothing.

Growth, drift, a rolling window and a file of wholly new rows pass all of them.
"""

import math

import numpy as np

from worthit.experiments.held_out import HeldOut
from worthit.experiments.reference import KnownRows, Reference
from worthit.reporting import number

# The share of the champion's rows below which the count has collapsed, by the share of the rows that it knows.
_COLLAPSED = {0.5: 0.5, 0.9: 0.7, 1.0: 0.8}
# The share of the disagreement between unrelated labels past which a change is wholesale.
_WHOLESALE = 0.12
# Up to this share of the labels may be corrected at once.
_CORRECTED = 0.2
# A scale that moves by this factor is another unit. Inflation and seasons stay well inside it.
OTHER_UNIT = 5.0
# The same for a typical value, which a busy day moves further than it does the range.
_OTHER_TYPICAL = 7.0
_FEWEST_ROWS = 20
_CLEAR_CORRELATION = 0.3
# In standard errors. The tests run every night, so chance must almost never trip one.
_SURE = 3.5


def row_count(before: int, rows: int, known_share: float = 0.0) -> str:
    if rows < before * np.interp(known_share, list(_COLLAPSED), list(_COLLAPSED.values())):
        return f"the data has {rows:,} rows, down from {before:,}"
    # A rolling window gains rows as it loses them.
    if known_share == 1 and rows < 0.95 * before:
        return f"the data has lost {before - rows:,} of its {before:,} rows, and gained none"
    return ""


def copied_rows(reference: Reference, rows: KnownRows) -> str:
    """As after a file was appended twice, or a join matched twice. Copies that arise by chance grow with the rows."""
    expected = reference.copies * max(rows.count / reference.rows, 1)
    if rows.copies < expected + 0.1 or (rows.copies - expected) * len(rows.keys) < _FEWEST_ROWS:
        return ""
    return f"{rows.copies:.0%} of the rows are copies of others, up from {reference.copies:.0%}"


def lost_class(reference: Reference, rows: KnownRows, classes: tuple[str, ...], known_share: float) -> str:
    """Among mostly new rows a class may be out of season, so there it must be gone altogether."""
    if not (classes and reference.classes):
        return ""
    old = reference.labels[~np.isnan(reference.labels)].astype(int)
    expected = np.bincount(old, minlength=len(reference.classes)) * len(rows.labels) / max(len(old), 1)
    counts = np.bincount(rows.labels.astype(int), minlength=len(classes) + 1)[
        reference.class_indices(classes)
    ]
    for name, count, usual in zip(reference.classes, counts, expected, strict=True):
        if usual >= _FEWEST_ROWS and count <= (usual / 3 if known_share > 0.5 else 0):
            return f"class {name!r} has {count:,} rows, where about {usual:,.0f} were expected"
    return ""


def changed_labels(reference: Reference, rows: KnownRows, classes: tuple[str, ...]) -> str:
    place, known, unknown = reference.recognise(rows.keys)
    if known.sum() < _FEWEST_ROWS or bool(classes) != bool(reference.classes):
        return ""
    old, new = reference.labels[place[known]].astype(float), rows.labels[known].astype(float)
    changed = (
        reference.class_indices(classes)[old.astype(int)] != new
        if classes
        else ~np.isclose(old, new, rtol=1e-5)
    )
    # A new row can have the features of an old one. How often shows among the champion's own.
    lookalikes = 2 * np.isnan(reference.labels).mean() * (unknown.sum() + changed.sum())
    if classes:
        by_chance = 1 - np.square(np.bincount(old.astype(int)) / len(old)).sum()
        fault = _wholesale(changed, changed.mean() / max(by_chance, 1e-9), lookalikes)
    else:
        fault = changed_numbers(old, new, lookalikes)
    if fault and changed.mean() <= _CORRECTED and classes == reference.classes:
        # Corrections bring the labels closer to what the champion predicted without having seen them.
        stored = reference.predictions[place[known]].astype(float)
        scored = ~np.isnan(stored.reshape(len(old), -1)[:, 0])
        before, now = (
            correlation(HeldOut(labels, stored, classes=classes).take(scored), stored[scored])
            for labels in (old, new)
        )
        # Under a split by time the early rows were never scored, so a change there cannot be vouched for.
        return "" if now > before and scored[changed].mean() > 1 / 3 else fault
    return fault


def changed_numbers(old: np.ndarray, new: np.ndarray, lookalikes: float = 0.0) -> str:
    """The labels that some rows had for the champion, and those that they have now."""
    if len(old) < _FEWEST_ROWS:
        return ""
    extent = np.square(new - old).mean() / max(2 * float(old.var()), 1e-300)
    return _wholesale(~np.isclose(old, new, rtol=1e-5), extent, lookalikes)


def reversed_labels(known: HeldOut, champion: np.ndarray) -> str:
    """For a champion that kept no labels. However poor it is, it has not learned the reverse of its own rows."""
    if len(known) < _FEWEST_ROWS:
        return ""
    if correlation(known, champion) < -max(_SURE / math.sqrt(len(known)), _CLEAR_CORRELATION / 2):
        return f"the labels of {len(known):,} rows that the champion knows run against what it learned"
    return ""


def _wholesale(changed: np.ndarray, extent: float, lookalikes: float) -> str:
    # Two or three rows may be new ones that only look known.
    fewest = 3 if extent > 1 else max(10, 0.01 * len(changed))
    if extent < _WHOLESALE or changed.sum() < fewest + 3 * lookalikes:
        return ""
    return f"the labels of {changed.sum():,} of {len(changed):,} rows that the champion knows have changed"


def moved_unit(
    expected: np.ndarray, labels: np.ndarray, before: np.ndarray, *, are_quantiles: bool = False
) -> str:
    """Numbers that are new to the champion, against what it `expected` of them and the labels that it had `before`."""
    before = before[np.isfinite(before)]
    if not len(labels) or len(before) < _FEWEST_ROWS:
        return ""
    low, high = before.min(), before.max()
    if are_quantiles:
        # They leave out the last hundredth on either side, where a long tail goes far.
        low, high = low - abs(low) / 2, high + 2 * (high - low)
    reach = 2 * (high - low)
    far = (labels > high + reach) | (labels < low - reach)
    if low > 0:
        # Amounts that never come near zero also show a unit that is too large.
        usual = (before < low * OTHER_UNIT).mean() < 0.02 or high < low * 1000
        far |= (labels < low / OTHER_UNIT) & usual
    if far.sum() >= 3 and far.mean() > 0.005:
        return (
            f"{far.sum():,} new rows have targets such as {number(float(np.median(labels[far])))}, where the "
            f"champion's lie between {number(float(low))} and {number(float(high))}, so the unit may have changed"
        )
    if min(np.count_nonzero(labels), np.count_nonzero(before)) < _FEWEST_ROWS:
        return ""
    # Medians, since one row of a long tail can multiply a mean.
    ours, *usual_sizes = (float(np.median(np.abs(x[x != 0]))) for x in (labels, before, expected) if x.any())
    if min(usual_sizes) / _OTHER_TYPICAL <= ours <= max(usual_sizes) * _OTHER_TYPICAL:
        return ""
    return (
        f"the new rows' targets are about {number(ours)} in size where {number(usual_sizes[-1])} was expected, so "
        "the unit may have changed"
    )


def lost_signal(rows: HeldOut, champion: np.ndarray, challenger: np.ndarray, usual: float) -> str:
    """On rows that are new to the champion, whose predictions usually have this correlation with the labels."""
    if len(rows) < _FEWEST_ROWS or usual < _CLEAR_CORRELATION:
        return ""
    theirs, ours = correlation(rows, champion), correlation(rows, challenger)
    if math.isnan(theirs):
        rarest = rows.baseline.mean(axis=0)[int(rows.truth[0])] if rows.classes else 0.5
        surprising = np.ptp(rows.truth) == 0 and (1 - rarest) * len(rows) > 15
        return f"all {len(rows):,} new rows have the same label" if surprising else ""
    noise = _SURE / math.sqrt(_telling_rows(rows))
    if len(rows.classes) == 2 and theirs < -max(0.7 * usual, noise / 2):
        return f"the labels of {len(rows):,} new rows are the reverse of what the champion predicts"
    most = max(theirs, 0.0 if math.isnan(ours) else ours)
    if most < usual / 3 and math.atanh(min(usual, 0.99)) - math.atanh(most) > noise:
        return f"neither model can predict the labels of {len(rows):,} new rows, as if they had been shuffled"
    return ""


def weakened_signal(rows: HeldOut, challenger: np.ndarray, reference: Reference) -> str:
    """Over all the held-out rows. The champion suffers as much from noisy labels, so no comparison shows them."""
    ours, usual = correlation(rows, challenger), min(reference.correlation, 0.99)
    if not (usual >= _CLEAR_CORRELATION and -1 < ours < usual / 2):
        return ""
    if math.atanh(usual) - math.atanh(ours) < _SURE * math.sqrt(2 / _telling_rows(rows)):
        return ""
    return f"its predictions have a correlation of {ours:.2f} with the labels, where the champion's had {usual:.2f}"


def _telling_rows(rows: HeldOut) -> float:
    """How many rows with normal labels would tell as much. A rare class or a long tail leaves it all to a few."""
    labels = _as_numbers(rows)
    squares = np.square(labels - labels.mean(axis=0)).reshape(len(rows), -1).sum(axis=1)
    return max(min(len(rows), 3 * squares.sum() ** 2 / np.square(squares).sum()) - 3, 1)


def _as_numbers(rows: HeldOut) -> np.ndarray:
    return rows.truth[:, None] == np.arange(len(rows.classes)) if rows.classes else rows.truth


@np.errstate(all="ignore")
def correlation(rows: HeldOut, predictions: np.ndarray) -> float:
    """Of predictions with the truth; for classes, of the probabilities with the one-hot labels."""
    truth = _as_numbers(rows)
    if np.shape(truth) != predictions.shape or not len(rows):
        return math.nan
    first, second = truth - truth.mean(axis=0), predictions - predictions.mean(axis=0)
    return float((first * second).sum() / np.sqrt(np.square(first).sum() * np.square(second).sum()))
