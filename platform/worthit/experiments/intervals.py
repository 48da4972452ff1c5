"""Scores with 90% intervals, from held-out predictions alone.

A score is worked out again with each block of rows left out. These jackknife pseudo-values behave like independent
draws whose mean is the score, whatever the metric. Intervals, paired differences and the correction for having been
picked all come from them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from worthit.experiments.held_out import HeldOut
from worthit.experiments.metric import MeanMetric, Metric
from worthit.registry import spec_of
from worthit.reporting import rounded

_UPPER = 0.95


@dataclass(frozen=True)
class Estimate:
    """What a model is expected to score in use. `low` and `high` are None where nothing can be resampled."""

    metric: str
    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return rounded(self.value)
        return f"{rounded(self.value)} (90%: {rounded(self.low)} to {rounded(self.high)})"


@dataclass(frozen=True, eq=False)
class Score:
    """A metric's value, with one pseudo-value for each block of held-out rows and one value for each seed.

    Under a split by time, `by_stretch` has its value on each fold.
    """

    value: float
    by_block: np.ndarray
    by_seed: np.ndarray
    by_stretch: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def plain(cls, value: float) -> "Score":
        """Of a number that comes with no rows."""
        return cls(value, np.full(1, value), np.full(1, value))

    @classmethod
    def mean(cls, scores: Sequence["Score"]) -> "Score":
        """Of one trial under several seeds."""
        by_seed = np.array([score.value for score in scores])
        by_block = np.mean([score.by_block for score in scores], axis=0)
        return cls(
            float(by_seed.mean()), by_block, by_seed, np.mean([one.by_stretch for one in scores], axis=0)
        )

    def __sub__(self, other: "Score") -> "Score":
        """The paired difference. What moves both from one stretch of time to the next cancels."""
        return Score(self.value - other.value, self.by_block - other.by_block, self.by_seed - other.by_seed)


@np.errstate(all="ignore")
def score(metric: Metric, rows: HeldOut, predicted: np.ndarray) -> Score:
    blocks, weights = rows.blocks, rows.weights
    if isinstance(metric, MeanMetric):
        values = metric.per_row(rows.truth, predicted)
        sums = np.bincount(blocks, values if weights is None else values * weights)
        sizes = np.bincount(blocks, weights)
        value = float(metric.finish(sums.sum() / sizes.sum()))
        without = metric.finish((sums.sum() - sums) / (sizes.sum() - sizes))
    else:
        value = float(metric.score(rows.truth, predicted, weights))
        without = np.array(
            [_on(metric, rows, predicted, blocks != block) for block in range(blocks.max() + 1)]
        )
    pulls = (len(without) - 1) * np.where(np.isfinite(without), value - without, 0.0)
    stretches = np.unique(rows.folds) if rows.ordered and rows.folds is not None else ()
    by_stretch = np.array([_on(metric, rows, predicted, rows.folds == fold) for fold in stretches])
    return Score(value, value + pulls - pulls.mean(), np.full(1, value), by_stretch)


def estimate(metric: Metric, result: Score, rows: HeldOut | None, shift: float = 0.0) -> Estimate:
    """The score with its interval. `shift` moves both, to correct the winner of many trials."""
    name = spec_of(metric) if hasattr(metric, "__dataclass_fields__") else metric.name
    least, most = metric.bounds
    value = min(max(result.value + shift, least), most)
    reach = margin(result, rows)
    if reach is None:
        return Estimate(name, value)
    if not least < value < most:
        # No error in n rows leaves room for about 2.3 in n.
        reach = max(reach, 2.3 * (most - least) / len(rows)) if rows and most - least < math.inf else reach
        return Estimate(name, value, max(value - reach, least), min(value + reach, most))
    return Estimate(name, value, *_within_bounds(value, reach, least, most))


def margin(result: Score, rows: HeldOut | None, *, paired: bool = False) -> float | None:
    """Half the width of the 90% interval of a score or, if `paired`, of the difference between two.

    Under a split by time, a score's interval is for the next stretch, so it spans how much the stretches differ.
    """
    from scipy.special import stdtrit

    parts = [_variance_of_mean(values) for values in (result.by_block, result.by_seed) if len(values) > 1]
    if not parts:
        return None
    if rows is not None and len(result.by_block) > 1:
        if paired and not rows.ordered and rows.n_folds > 1:
            # Folds share training rows: Nadeau and Bengio's 1/J + n_test/n_train, in place of 1/J.
            parts[0] = parts[0][0] * (1 + rows.n_folds / (rows.n_folds - 1)), parts[0][1]
        elif (count := np.isfinite(result.by_stretch).sum()) > 1:
            # A few stretches can agree by chance, so the luck of one stretch's own rows is a floor.
            luck = (parts[0][0] * (count + 1), parts[0][1])
            spread = drift(result, rows) ** 2 * (1 + 1 / count)
            parts[0] = max(
                luck, (spread, count - 1), key=lambda part: part[0] * stdtrit(part[1], _UPPER) ** 2
            )
    total = sum(variance for variance, _ in parts)
    if not total > 0:
        return 0.0
    # Satterthwaite's degrees of freedom.
    freedom = 1 / sum((variance / total) ** 2 / count for variance, count in parts)
    return float(stdtrit(freedom, _UPPER) * math.sqrt(total))


def drift(result: Score, rows: HeldOut) -> float:
    """The standard deviation of the score from one stretch of time to the next."""
    values = result.by_stretch[np.isfinite(result.by_stretch)]
    return math.hypot(values.std(ddof=1) if len(values) > 1 else 0.0, rows.unscored_spread * result.value)


def _on(metric: Metric, rows: HeldOut, predicted: np.ndarray, kept: np.ndarray) -> float:
    weights = None if rows.weights is None else rows.weights[kept]
    return metric.score(rows.truth[kept], predicted[kept], weights) if kept.any() else math.nan


def _variance_of_mean(values: np.ndarray) -> tuple[float, int]:
    return float(values.var(ddof=1)) / len(values), len(values) - 1


def _within_bounds(value: float, reach: float, least: float, most: float) -> tuple[float, float]:
    """Symmetric on the log or the logit scale, since a score near a bound is skewed away from it."""
    if least == -math.inf:
        return value - reach, min(value + reach, most)
    above = value - least
    if most == math.inf:
        factor = math.exp(min(reach / above, 10))
        return least + above / factor, least + above * factor
    span = most - least
    factor, odds = math.exp(min(reach * span / (above * (most - value)), 10)), above / (most - value)
    return least + span * odds / (factor + odds), least + span * odds * factor / (1 + odds * factor)
