"""The default recommender."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from worthit import option, recommending

_ROUGH_SWEEPS = 40


@dataclass(frozen=True)
class Bayesian(recommending.Recommender):
    """Gibbs-sampled factors, with nothing to tune.

        yᵢⱼ ~ N(θⱼ·xᵢ + bⱼ + cᵢ, 1 / (α αⱼ αᵢ))

    The penalties, each user's and item's noise, and the prior means are all sampled too. A prior mean depends on
    how many ratings there are and on which ones: having rated a film says much, whatever the rating was. The
    model is the average of the sweeps' predictions, kept at the same rank.
    """

    name: ClassVar[str] = "bayesian"

    rank: int = option(32, "Numbers for each user and item, its offset among them.", at_least=2, at_most=256)
    epochs: int | None = option(
        None, "Passes over the ratings. By default from 300 on few to 20 on very many.", at_least=1
    )

    def fit(self, ratings: recommending.Ratings, training: recommending.Training) -> recommending.Factors:
        from worthit_plugins.recommender.gibbs.sampler import sample

        training.is_sampling = True
        sweeps = _suited_sweeps(ratings)
        return sample(
            ratings,
            self.rank,
            self.epochs or (min(sweeps, _ROUGH_SWEEPS) if training.is_rough else sweeps),
            training,
        )


def _suited_sweeps(ratings: recommending.Ratings) -> int:
    """100 for about a million ratings. More ratings pin each draw down better, so fewer draws are needed."""
    # A vector costs as much as 30 ratings.
    size = (len(ratings) + 30 * (ratings.n_users + ratings.n_items)) / 1_200_000
    return round(min(max(100 * size ** (-0.25 if size < 1 else -0.5), 20), 300))
