"""What a recommender learns: a predictor of ratings, and the weights that order its lists."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    import numpy as np

    from worthit.recommending.rows import Rows

ListOrder = Literal["likely", "rating", "popularity", "unrated"]
RANKINGS: tuple[ListOrder, ...] = get_args(ListOrder)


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


@dataclass(frozen=True, eq=False)
class ItemWeights:
    """How likely a user is to pick each item next. Every array has one number an item.

    A user's activity a[i] counts their occasions with item i, each halved for every `half_life` that it lies before
    `now`. Row i of `neighbours` holds the weights from item i to others. With

        pull[j] = base[j] + Σ √min(a[i], 1) neighbours[i, j]

    an item that is new to the user scores pull[j] trend[j], and one that they have
    (pull[j] + own_weight a[j]) repeat[j]. A user without a history gets `strangers`.
    """

    neighbours: Rows
    base: np.ndarray
    strangers: np.ndarray
    trend: np.ndarray | None = None
    repeat: np.ndarray | None = None
    own_weight: float = 0.5
    half_life: float = math.inf
    now: float = 0.0
