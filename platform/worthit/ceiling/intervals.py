"""A score pooled over examples, as a metric, and the intervals of differences between two such scores."""

from typing import ClassVar

import numpy as np

from worthit.ceiling.contracts import Ratio
from worthit.experiments import Estimate, HeldOut, Metric, Score, estimate, margin, score

# No change in n examples leaves room for about this many in n.
_UNSEEN = 2.3


class PooledScore(Metric):
    """Σ earned / Σ possible, from predictions that are rows of the two."""

    name: ClassVar[str] = "score"
    tasks: ClassVar[tuple[str, ...]] = ()
    higher_is_better: ClassVar[bool] = True
    bounds: ClassVar[tuple[float, float]] = (0, 1)

    def score(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
        return Ratio(*predicted.sum(axis=0).tolist()).fraction


def pooled(ratios: np.ndarray) -> Score:
    """From one row of (earned, possible) for each example."""
    return score(PooledScore(), _examples(ratios), ratios)


def pooled_estimate(ratios: np.ndarray) -> tuple[float, float, float]:
    """The score, and the ends of its 90% interval."""
    return _ends(estimate(PooledScore(), pooled(ratios), _examples(ratios)))


def change(before: np.ndarray, after: np.ndarray, *, can_fall: bool = True) -> tuple[float, float, float]:
    """The rise from one score to another on the same examples, and the ends of its paired 90% interval."""
    difference, examples = pooled(after) - pooled(before), _examples(before)
    if 0 < difference.value < 1 and (fractions(after) >= fractions(before)).all():
        # A rise that no example speaks against is itself a share, and as skewed as one near 0.
        return _ends(estimate(PooledScore(), difference, examples))
    reach = margin(difference, examples, paired=True)
    if reach is None:
        return difference.value, -1.0, 1.0
    reach = reach if reach > 1e-9 else _UNSEEN / max(before[:, 1].sum(), len(before))
    least = -1.0 if can_fall or (fractions(after) < fractions(before)).any() else min(difference.value, 0)
    return difference.value, max(difference.value - reach, least), min(difference.value + reach, 1)


def is_clearly_above_zero(difference: Score) -> bool:
    reach = margin(difference, None, paired=True)
    return reach is not None and difference.value > reach + 1e-9


def fractions(ratios: np.ndarray) -> np.ndarray:
    """Each example's own score."""
    return np.divide(ratios[:, 0], ratios[:, 1], out=np.ones(len(ratios)), where=ratios[:, 1] > 0)


def _examples(ratios: np.ndarray) -> HeldOut:
    return HeldOut(ratios[:, 1], ratios * (0, 1))


def _ends(result: Estimate) -> tuple[float, float, float]:
    return result.value, result.low or 0.0, 1 if result.high is None else result.high
