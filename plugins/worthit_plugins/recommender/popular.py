"""The two recommenders that learn no tastes, and so also work on a log without ratings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from worthit import option, recommending


@dataclass(frozen=True)
class Popular(recommending.Recommender):
    """The baseline: everyone gets the most-rated items, and each item's damped mean rating."""

    name: ClassVar[str] = "popular"
    ranking: ClassVar[recommending.Ranking] = "popularity"
    needs_ratings = False

    damping: float = option(
        10.0, "Ratings at the overall mean that each item's mean starts with.", at_least=0
    )

    def fit(self, ratings: recommending.Ratings, training: recommending.Training) -> recommending.Factors:
        import numpy as np

        means = recommending.damped_means(ratings, self.damping)
        tastes, features = (
            np.zeros((ratings.n_users, 1), np.float32),
            np.zeros((ratings.n_items, 1), np.float32),
        )
        return recommending.Factors.ridge(tastes, features, means, reg=1.0)


@dataclass(frozen=True)
class Neighbours(Popular):
    """Items that go with those a user has. The default for a log of views or purchases."""

    name: ClassVar[str] = "neighbours"
    ranking = "likely"
