"""The contract of a `recommender` plugin."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, get_args

if TYPE_CHECKING:
    import numpy as np

    from worthit.recommending.ratings import Ratings
    from worthit.recommending.rows import Rows
    from worthit.recommending.training import Training

Ranking = Literal["likely", "rating", "popularity", "unrated"]
RANKINGS: tuple[Ranking, ...] = get_args(Ranking)


class Predictor(ABC):
    """What a recommender learned. Users and items are numbers that it was fitted on. `Factors` is a ready one."""

    @abstractmethod
    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The standardised rating of each pair."""

    @abstractmethod
    def fold_in(self, ratings: Rows) -> Predictor:
        """A predictor for the same items and other users: user r has the standardised ratings in row r."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Everything that `Recommender.restore` needs."""

    def item_vectors(self) -> np.ndarray | None:
        """A row for each item, near for similar items. With None, items are compared by their audiences."""
        return None


@dataclass(frozen=True)
class Recommender(ABC):
    """A way to learn from ratings. The platform handles ids, the scale, unknown users and items, and top-N."""

    name: ClassVar[str]
    # The order of `top` when the user asks for none.
    ranking: ClassVar[Ranking] = "likely"
    # False if it also learns from a log of views or purchases, in which every value is 1.
    needs_ratings: ClassVar[bool] = True

    @abstractmethod
    def fit(self, ratings: Ratings, training: Training) -> Predictor:
        """Learns from ratings that have been standardised to mean 0 and variance 1."""

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Predictor:
        """The predictor that gave these arrays. Only a predictor other than `Factors` needs it."""
        raise NotImplementedError(f"{self.name} has a predictor of its own, so it needs a restore method.")
