"""Content-based recommendation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from worthit import InputError, option, recommending


@dataclass(frozen=True)
class ContentBased(recommending.Recommender):
    """Each user's weights for given item features, such as genres, year and text.

    With xᵢ given, each user's θ and b minimise Σ (θ·xᵢ + b + μᵢ − yᵢ)² + reg ‖θ‖² + intercept_reg b².
    """

    name: ClassVar[str] = "content"

    reg: float = option(15.0, "λ, the penalty on a user's weights.", above=0)
    intercept_reg: float = option(3.0, "The penalty on a user's own mean; 0 leaves it free.", at_least=0)
    item_means: bool = option(True, "Add each item's damped mean rating μ. Without it, only features count.")

    def fit(self, ratings: recommending.Ratings, training: recommending.Training) -> recommending.Factors:
        features = ratings.item_features
        if features is None:
            raise InputError("The content recommender needs item features. Give a file of them with --items.")
        means = recommending.damped_means(ratings) * self.item_means
        reg = [*[self.reg] * features.shape[1], self.intercept_reg]
        return recommending.Factors.solved(ratings.by_user, recommending.with_ones(features), means, reg)
