"""A recommender for worthit. It learns from standardised ratings; ids, fallbacks and top-N lists come for free."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from worthit import hookimpl, option, recommending

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin(recommending.Recommender):
    """Item features from the main directions of the ratings, and a ridge regression on them for each user."""

    name: ClassVar[str] = "my-plugin"

    rank: int = option(8, "Features for each item.", at_least=1)
    reg: float = option(3.0, "The penalty on a user's factors.", above=0)

    def fit(self, ratings: recommending.Ratings, training: recommending.Training) -> recommending.Factors:
        # Imported here, so that listing plugins stays quick.
        import numpy as np
        from scipy import sparse  # type: ignore[import-untyped, unused-ignore]

        means = recommending.damped_means(ratings)
        matrix = sparse.csr_array((ratings.values - means[ratings.items], (ratings.users, ratings.items)))
        directions = training.rng.standard_normal((ratings.n_items, self.rank))
        for _ in range(10):
            directions = np.linalg.qr(matrix.T @ (matrix @ directions))[0]
        features = recommending.with_ones(directions * np.sqrt(ratings.n_items / self.rank) / 2)
        return recommending.Factors.solved(ratings.by_user, features, means, self.reg)


@hookimpl
def register_recommenders() -> list[type]:
    return [MyPlugin]
