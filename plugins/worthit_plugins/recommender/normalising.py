"""What `als` and `joint` share: the options of their cost, and mean normalisation."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from worthit import option, recommending

if TYPE_CHECKING:
    import numpy as np

    Assemble = Callable[[np.ndarray, np.ndarray], recommending.Factors]


@dataclass(frozen=True)
class Normalised(recommending.Recommender):
    """Minimises J = ½ Σ (θⱼ·xᵢ + μᵢ + bⱼ − yᵢⱼ)² + λ/2 Σ‖θⱼ‖² + λ/2 Σ‖xᵢ‖² over the observed ratings.

    μᵢ is item i's damped mean and bⱼ is user j's damped offset from those means; both are fixed first.
    """

    rank: int = option(16, "Features for each item.", at_least=1, at_most=256)
    reg: float | None = option(
        None, "λ, for standardised ratings. By default it suits their density.", above=0
    )
    damping: float = option(
        10.0, "Ratings at the overall mean that each item's mean starts with.", at_least=0
    )
    user_means: bool = option(True, "Also take out each user's offset b.")

    def fit(self, ratings: recommending.Ratings, training: recommending.Training) -> recommending.Factors:
        import numpy as np

        means = recommending.damped_means(ratings, self.damping)
        offsets = recommending.user_offsets(ratings, means) * self.user_means
        residuals = replace(ratings, values=ratings.values - means[ratings.items] - offsets[ratings.users])
        reg = self.reg or _suited_reg(residuals)

        def assemble(users: np.ndarray, items: np.ndarray) -> recommending.Factors:
            return recommending.Factors.ridge(
                np.column_stack([users, offsets]).astype(np.float32),
                np.column_stack([items, np.full(len(items), self.user_means)]).astype(np.float32),
                means,
                [*[reg] * self.rank, recommending.USER_DAMPING],
            )

        return self.factorize(residuals, reg, training, assemble)

    @abstractmethod
    def factorize(
        self, residuals: recommending.Ratings, reg: float, training: recommending.Training, assemble: Assemble
    ) -> recommending.Factors:
        """Fits θ and x to what the means leave. `assemble(θ, x)` puts the means back."""


def _suited_reg(ratings: recommending.Ratings) -> float:
    """Grows slowly with how many others a typical rating shares its user and its item with."""
    crowds = (float(rows.counts @ rows.counts) / len(ratings) for rows in (ratings.by_user, ratings.by_item))
    return 2.6 * sum(crowd**0.5 for crowd in crowds) ** 0.5
