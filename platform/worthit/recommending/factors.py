"""The predictor of every factor model."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from worthit.lanes import aligned
from worthit.recommending.predictor import Predictor
from worthit.recommending.products import pair_products
from worthit.recommending.ridge import solve_rows
from worthit.recommending.rows import Rows


@dataclass(frozen=True, eq=False)
class Factors(Predictor):
    """The rating of item i by user j is tastes[j]·features[i] + offsets[i].

    `tastes` are the user factors, and `features` the item factors. A user's own offset is their factor for a feature
    that is 1 for every item. A newcomer's factors θ minimise the squared errors of their ratings plus
    (θ − prior)ᵀ precision (θ − prior).
    """

    tastes: np.ndarray
    features: np.ndarray
    offsets: np.ndarray
    precision: np.ndarray
    prior: np.ndarray

    @classmethod
    def ridge(cls, tastes: np.ndarray, features: np.ndarray, offsets: np.ndarray, reg: object) -> Self:
        """Factors whose newcomers are pulled towards 0 by `reg`: one λ, or one for each feature."""
        rank = features.shape[1]
        return cls(tastes, features, offsets, np.diag(np.full(rank, reg, float)), np.zeros(rank))

    @classmethod
    def solved(cls, ratings: Rows, features: np.ndarray, offsets: np.ndarray, reg: object) -> Self:
        """The factors whose users are the ridge regressions of each row's ratings on the given features."""
        return cls.ridge(features[:0], features, offsets, reg).fold_in(ratings)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return pair_products(*self._aligned, users, items) + self.offsets[items]

    def fold_in(self, ratings: Rows) -> Self:
        tastes, _ = solve_rows(ratings, self.features, self.precision, offsets=self.offsets, prior=self.prior)
        return replace(self, tastes=tastes)

    def of_items(self, items: slice) -> Self:
        return replace(self, features=self.features[items], offsets=self.offsets[items])

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def item_vectors(self) -> np.ndarray | None:
        return self.features if np.ptp(self.features, axis=0).any() else None

    @cached_property
    def _aligned(self) -> tuple[np.ndarray, np.ndarray]:
        return aligned(self.tastes), aligned(self.features)


def with_ones(features: np.ndarray) -> np.ndarray:
    """The features, and a last one that is 1 for every item."""
    return np.column_stack([features, np.ones(len(features), features.dtype)])
