"""What times and repeats say about each item: whether it is rising, and whether people buy it again."""

import numpy as np

from worthit.recommending import Ratings

# In occasions: how many it takes for an item's own share of repeats to count half.
_REPEAT_PRIOR = 20.0
# The share of repeats at which an item that a user has stands level with a new one that pulls as strongly.
_USUAL_REPEATS = 0.3
# What has been rising goes on rising. That says less about buying again than about buying for the first time.
_MOMENTUM, _TREND_IN_REPEATS = 1.3, 0.3


def item_trends(ratings: Ratings, activity: np.ndarray, half_life: float, now: float) -> np.ndarray:
    """Each item's recent sales over those that its `activity` leads one to expect, carried a little further.

    (recent + k) / (expected + k) is the mean of a Poisson rate with a Gamma(k, k) prior. k comes from how far the
    items differ beyond chance, so where nothing changes over time, every trend is near 1.
    """
    recent, usual = (
        np.bincount(ratings.items, each) for each in (ratings.decayed_counts(half_life, now), activity)
    )
    expected = usual * recent.sum() / usual.sum()
    # The variance of a sum of decayed counts is the sum of their squares.
    chance = expected * ratings.decayed_counts(half_life / 2, now).sum() / recent.sum()
    weights = 1 / (expected + 1) ** 2
    spread = weights @ ((recent - expected) ** 2 - chance) / (weights @ expected**2)
    prior = 1 / np.clip(spread, 1e-6, 1)
    return (((recent + prior) / (expected + prior)) ** _MOMENTUM).astype(np.float32)


def repeat_factors(ratings: Ratings, trend: np.ndarray | None) -> np.ndarray | None:
    """By the share of each item's sales that were repeats. None if no pair repeats, as in a log of distinct pairs."""
    if not ratings.repeats:
        return None
    sales = np.bincount(ratings.items, ratings.counts)
    repeats = sales - ratings.by_item.counts
    shares = (repeats + _REPEAT_PRIOR * repeats.sum() / sales.sum()) / (sales + _REPEAT_PRIOR)
    return (np.sqrt(shares / _USUAL_REPEATS) * (1 if trend is None else trend**_TREND_IN_REPEATS)).astype(
        np.float32
    )
