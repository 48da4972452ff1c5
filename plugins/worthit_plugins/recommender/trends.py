"""What times and repeats say about each item: whether it is rising, and whether people buy it again."""

import numpy as np
import polars as pl

from worthit.recommending import Period, Ratings

# How many chances to buy an item again it takes for its own rate to count half.
_REPEAT_PRIOR = 30.0
# The share of repeats in a log at which an item that a user has stands level with a new one that pulls as strongly.
_USUAL_REPEATS = 0.2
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


def repeat_factors(ratings: Ratings, trend: np.ndarray | None, period: Period | None) -> np.ndarray | None:
    """By how often each item's buyers bought it again. None if no pair repeats, as in a log of distinct pairs."""
    if not ratings.repeats:
        return None
    repeats, chances = _later_days(ratings, period) if period else (ratings.counts - 1, ratings.counts)
    repeats, chances = (np.bincount(ratings.items, each) for each in (repeats, chances))
    usual = (repeats.sum() + 1) / (chances.sum() + 1)
    rates = (repeats + _REPEAT_PRIOR * usual) / (chances + _REPEAT_PRIOR)
    level = np.sqrt((1 - len(ratings) / len(ratings.repeats.entries)) / _USUAL_REPEATS)
    factors = level * (rates / usual) ** 0.4 * (1 if trend is None else trend**_TREND_IN_REPEATS)
    return factors.astype(np.float32)


def _later_days(ratings: Ratings, period: Period) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the days after its first on which the user bought the item, and those on which they bought any."""
    every, day = ratings.occasions, pl.col("day")
    times = pl.Series(every.times, nan_to_null=True).fill_null(strategy="min")
    days = pl.DataFrame(
        {"entry": every.entries, "user": ratings.users[every.entries], "day": times // period.day}
    )
    days = days.with_columns(day.rank("dense", descending=True).over("user"))
    pairs = days.group_by("entry").agg(again=day.n_unique() - 1, visits=day.max() - 1).sort("entry")
    return pairs["again"].to_numpy(), pairs["visits"].to_numpy()
