"""The contract of a `recommender` plugin."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import numpy as np

    from worthit.recommending.predictor import ItemWeights, ListOrder, Predictor
    from worthit.recommending.ratings import Ratings
    from worthit.recommending.training import Training


@dataclass(frozen=True)
class Recommender(ABC):
    """A way to learn from ratings. The platform handles ids, the scale, unknown users and items, and top-N."""

    name: ClassVar[str]
    # The order of `top` when the user asks for none.
    ranking: ClassVar[ListOrder] = "likely"
    # False if it also learns from a log of views or purchases, in which every value is 1.
    needs_ratings: ClassVar[bool] = True

    @abstractmethod
    def fit(self, ratings: Ratings, training: Training) -> Predictor:
        """Learns from ratings that have been standardised to mean 0 and variance 1."""

    def item_weights(self, ratings: Ratings) -> ItemWeights | None:
        """What orders its `likely` lists. With None, it shares the weights of the `neighbours` recommender."""
        return None

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Predictor:
        """The predictor that gave these arrays. Only a predictor other than `Factors` needs it."""
        raise NotImplementedError(f"{self.name} has a predictor of its own, so it needs a restore method.")
