"""The first question of promotion: is the new data sound? Each test returns the cause of a hold, or nothing.

Growth, drift, a rolling window and a file of wholly new rows pass all of them.
"""

import math

import numpy as np

from worthit.experiments.held_out import HeldOut
from worthit.experiments.reference import KnownRows, Reference
from worthit.reporting import number

# The share of the champion's rows below which the count has collapsed: of any file, and of one that is mostly known.
_COLLAPSED, _CUT_SHORT = 0.5, 0.8
# The share of the disagreement between unrelated labels past which a change is wholesale.
_WHOLESALE = 0.2
# A scale that moves by this factor is another unit. Inflation and seasons stay well inside it.
OTHER_UNIT = 5.0
_FEWEST_ROWS = 20
_CLEAR_CORRELATION = 0.3
# In standard errors. The tests run every night, so chance must almost never trip one.
_SURE = 3.5


def row_count(before: int, rows: int, known_share: float = 0.0) -> str:
    if rows < before * (_CUT_SHORT if known_share > 0.5 else _COLLAPSED):
        return f"the data has {rows:,} rows, down from {before:,}"
    # A rolling window gains rows as it loses them.
    if known_share == 1 and rows < 0.95 * before:
        return f"the data has lost {before - rows:,} of its {before:,} rows, and gained none"
    return ""


def changed_labels(reference: Reference, rows: KnownRows, classes: tuple[str, ...]) -> str:
    place, known, _ = reference.recognise(rows.keys)
    if known.sum() < _FEWEST_ROWS:
        return ""
    old, new = reference.labels[place[known]].astype(float), rows.labels[known].astype(float)
    # Different rows can have the same features. How often shows among the champion's own.
    lookalikes = (
        2 * np.isnan(reference.labels).sum() * (rows.keys <= reference.limit).sum() / len(reference.keys)
    )
    if not classes:
        return changed_numbers(old, new, lookalikes)
    changed = reference.class_indices(classes)[old.astype(int)] != new
    by_chance = 1 - np.square(np.bincount(old.astype(int)) / len(old)).sum()
    return _wholesale(changed, changed.mean() / max(by_chance, 1e-9), lookalikes)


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
    # A few corrections of wild values can move the mean square, and are no fault either.
    if extent < _WHOLESALE or changed.sum() < max(10 + 3 * lookalikes, 0.01 * len(changed)):
        return ""
    return f"the labels of {changed.mean():.0%} of the rows that the champion knows have changed"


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
    ours, theirs = float(np.abs(labels).mean()), float(np.abs(expected).mean())
    usual_size = float(np.abs(before).mean())
    if len(labels) >= _FEWEST_ROWS and (
        ours > 2 * OTHER_UNIT * max(theirs, usual_size) or 2 * OTHER_UNIT * ours < min(theirs, usual_size)
    ):
        return (
            f"the new rows' targets average {number(ours)} in size where {number(theirs)} was expected, so the "
            "unit may have changed"
        )
    return ""


def lost_signal(rows: HeldOut, champion: np.ndarray, challenger: np.ndarray, usual: float) -> str:
    """On rows that are new to the champion, whose predictions usually have this correlation with the labels."""
    if len(rows) < _FEWEST_ROWS or usual < _CLEAR_CORRELATION:
        return ""
    theirs, ours = correlation(rows, champion), correlation(rows, challenger)
    if math.isnan(theirs):
        rarest = rows.baseline.mean(axis=0)[int(rows.truth[0])] if rows.classes else 0.5
        surprising = np.ptp(rows.truth) == 0 and (1 - rarest) * len(rows) > 15
        return f"all {len(rows):,} new rows have the same label" if surprising else ""
    noise = _SURE / math.sqrt(len(rows) - 3)
    if len(rows.classes) == 2 and theirs < -max(0.7 * usual, noise / 2):
        return f"the labels of {len(rows):,} new rows are the reverse of what the champion predicts"
    most = max(theirs, 0.0 if math.isnan(ours) else ours)
    if most < usual / 3 and math.atanh(min(usual, 0.99)) - math.atanh(most) > noise:
        return f"neither model can predict the labels of {len(rows):,} new rows, as if they had been shuffled"
    return ""


@np.errstate(all="ignore")
def correlation(rows: HeldOut, predictions: np.ndarray) -> float:
    """Of predictions with the truth; for classes, of the probabilities with the one-hot labels."""
    truth = rows.truth[:, None] == np.arange(len(rows.classes)) if rows.classes else rows.truth
    if np.shape(truth) != predictions.shape or not len(rows):
        return math.nan
    first, second = truth - truth.mean(axis=0), predictions - predictions.mean(axis=0)
    return float((first * second).sum() / np.sqrt(np.square(first).sum() * np.square(second).sum()))
