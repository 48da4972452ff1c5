"""The parts of a trained model: its scale, its items, and groups of users."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from worthit.errors import InputError
from worthit.recommending.factors import Factors
from worthit.recommending.predictor import ItemWeights, ListOrder, Predictor
from worthit.recommending.ratings import Ratings, positions
from worthit.recommending.rows import Rows


@dataclass(frozen=True)
class RatingScale:
    """The ratings' mean, standard deviation and range. Everything inside a model is standardised by it."""

    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        return cls(float(values.mean()), float(values.std()) or 1.0, float(values.min()), float(values.max()))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.spread).astype(np.float32)

    def restored(self, standardised: np.ndarray) -> np.ndarray:
        return np.clip(standardised.astype(float) * self.spread + self.mean, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The rated items, then those that only the items file names. `means` and `shares` cover the rated ones."""

    ids: pl.Series
    titles: pl.Series | None
    means: np.ndarray
    # Of all users, how many have the item.
    shares: np.ndarray

    @property
    def n_rated(self) -> int:
        return len(self.means)


@dataclass(frozen=True, eq=False)
class UserGroup:
    """Users, what they have seen, and their predictors. `content` has one more item than the catalogue: any other.

    `activity` has a number for each entry of `seen`, as `ItemWeights` describes. Without it, each is 1.
    """

    ids: pl.Series
    seen: Rows
    predictor: Predictor
    content: Factors
    activity: np.ndarray | None = None

    def history(self, users: np.ndarray) -> Rows:
        """The activity of these users."""
        if self.activity is None:
            return self.seen.take(users).ones()
        return Rows(self.seen.starts, self.seen.columns, self.activity).take(users)


@dataclass(frozen=True, eq=False)
class ModelParts:
    """All that a model has learned, in its own numbers.

    `scale` is None for a log without ratings. `columns` are the names of user and item in the training file.
    """

    spec: str
    ranking: ListOrder
    scale: RatingScale | None
    catalogue: Catalogue
    weights: ItemWeights
    trained: UserGroup
    columns: tuple[str, ...] = ("user", "item")
    folded: UserGroup | None = None

    def numbers_of(self, pairs: Ratings) -> tuple[np.ndarray, np.ndarray]:
        """The user of each pair among the trained ones, and its item in the catalogue, or -1."""
        return (
            positions(pairs.user_ids, self.trained.ids)[pairs.users],
            positions(pairs.item_ids, self.catalogue.ids)[pairs.items],
        )

    def require_scale(self) -> RatingScale:
        if self.scale is None:
            raise InputError(
                "This model learned from a log without ratings, so it predicts none. "
                "Ask for lists: `worthit recommender top`, or the serving parameter top=10."
            )
        return self.scale

    def groups_of(self, users: pl.Series) -> Iterator[tuple[UserGroup | None, np.ndarray, np.ndarray]]:
        """The folded-in, the trained and the unknown: each group, its positions in `users`, and its own numbers."""
        left = np.ones(len(users), bool)
        for group in (self.folded, self.trained):
            numbers = positions(users, group.ids) if group else np.full(len(users), -1)
            rows = np.flatnonzero(left & (numbers >= 0))
            left[rows] = False
            yield group, rows, numbers[rows]
        yield None, np.flatnonzero(left), np.zeros(left.sum(), np.int32)

    def standardised_ratings(
        self, group: UserGroup | None, users: np.ndarray, items: np.ndarray
    ) -> np.ndarray:
        """By the numbers of users in a group, None being strangers, and of items, -1 being unknown."""
        catalogue = self.catalogue
        is_rated = (items >= 0) & (items < catalogue.n_rated)
        others = np.where(items < 0, len(catalogue.ids), items)[~is_rated]
        ratings = np.empty(len(items), np.float32)
        if group is None:
            ratings[is_rated] = catalogue.means[items[is_rated]]
            ratings[~is_rated] = self.trained.content.offsets[others]
        elif len(items):
            ratings[is_rated] = group.predictor.predict(users[is_rated], items[is_rated])
            if len(others):
                ratings[~is_rated] = group.content.predict(users[~is_rated], others)
        return ratings
