"""The baselines, which learn nothing about which items go together. They also work on a log without ratings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from worthit import option, recommending


@dataclass(frozen=True)
class Popular(recommending.Recommender):
    """The baseline: everyone gets the most-rated items, and each item's damped mean rating."""

    name: ClassVar[str] = "popular"
    ranking: ClassVar[recommending.ListOrder] = "popularity"
    needs_ratings = False

    damping: float = option(
        10.0, "Ratings at the overall mean that each item's mean starts with.", at_least=0
    )

    def fit(self, ratings: recommending.Ratings, training: recommending.Training) -> recommending.Factors:
        import numpy as np

        users, items = (np.zeros((count, 1), np.float32) for count in (ratings.n_users, ratings.n_items))
        return recommending.Factors.ridge(
            users, items, recommending.damped_means(ratings, self.damping), reg=1.0
        )


@dataclass(frozen=True)
class BestSellers(Popular):
    """A baseline for a log with times: everyone gets what was picked most often of late."""

    name: ClassVar[str] = "best-sellers"
    ranking = "likely"

    days: float | None = option(
        None, "How far back sales count. By default 14, or a quarter of a short log.", above=0
    )

    def item_weights(self, ratings: recommending.Ratings) -> recommending.ItemWeights:
        import numpy as np

        every, period = ratings.occasions, recommending.Period.of(ratings.occasions.times)
        weights = np.ones(len(every.entries))
        if period and every.times is not None:
            window = self.days * period.day if self.days else min(14 * period.day, period.span / 4)
            # Older sales only order the items that have sold alike of late.
            weights = np.where(every.times > period.now - window, 1, 1 / len(weights))
        sales = (np.bincount(ratings.items[every.entries], weights) / weights.sum()).astype(np.float32)
        # An item that a user has counts as any other.
        return recommending.ItemWeights(recommending.Rows.empty(len(sales)), sales, sales, own_weight=0.0)


@dataclass(frozen=True)
class BuyAgain(BestSellers):
    """A baseline for lists with repeats: what the user has bought most often and most lately, then best sellers."""

    name: ClassVar[str] = "buy-again"

    def item_weights(self, ratings: recommending.Ratings) -> recommending.ItemWeights:
        weights, period = super().item_weights(ratings), recommending.Period.of(ratings.occasions.times)
        if period:
            weights = replace(weights, half_life=period.span / 3, now=period.now)
        sales = weights.base / weights.base.max()
        return replace(weights, base=1e-6 * sales, repeat=1 + 1e-3 * sales, own_weight=1.0)
