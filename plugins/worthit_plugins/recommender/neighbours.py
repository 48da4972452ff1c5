"""The default recommender of a log, and the item weights that the others share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from worthit import option, recommending
from worthit_plugins.recommender.popular import Popular


@dataclass(frozen=True)
class Neighbours(Popular):
    """Items that go with those a user has, by recency, frequency and trend. The default for a log."""

    name: ClassVar[str] = "neighbours"
    ranking = "likely"

    reg: float = option(300.0, "λ, the penalty on the item-to-item weights.", above=0)
    half_life: float | None = option(
        None, "The days after which a purchase counts half. By default a third of the log's span.", above=0
    )
    trend_days: float | None = option(
        None, "The same for an item's trend. By default 7, or a fiftieth of a short log.", above=0
    )

    def item_weights(self, ratings: recommending.Ratings) -> recommending.ItemWeights:
        import numpy as np

        from worthit_plugins.recommender import ease, trends

        period = recommending.Period.of(ratings.occasions.times)
        half_life, now, trend = np.inf, 0.0, None
        if period:
            half_life, now = self.half_life * period.day if self.half_life else period.span / 3, period.now
        activity = ratings.decayed_counts(half_life, now)
        strengths = replace(ratings, values=np.minimum(activity, 1) if ratings.repeats else activity)
        neighbours = ease.neighbour_weights(strengths, self.reg * float(strengths.values.mean()))
        shares = (np.bincount(ratings.items, strengths.values) / ratings.n_users).astype(np.float32)
        if period:
            short = self.trend_days * period.day if self.trend_days else min(7 * period.day, period.span / 50)
            trend = trends.item_trends(ratings, activity, short, now)
        return recommending.ItemWeights(
            neighbours,
            ease.base_scores(neighbours, shares),
            shares if trend is None else shares * trend,
            trend,
            trends.repeat_factors(ratings, trend, period),
            half_life=half_life,
            now=now,
        )
