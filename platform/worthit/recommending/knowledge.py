"""The parts of a trained model: its scale, its items, and groups of users."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from worthit.recommending.contracts import Predictor
from worthit.recommending.factors import Factors
from worthit.recommending.rows import Rows


@dataclass(frozen=True)
class Scale:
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
    neighbours: Rows
    base_scores: np.ndarray

    @property
    def n_rated(self) -> int:
        return len(self.means)


@dataclass(frozen=True, eq=False)
class Audience:
    """Users, what they have seen, and their tastes. `content` has one more item than the catalogue: any other."""

    ids: pl.Series
    seen: Rows
    predictor: Predictor
    content: Factors


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a twin of the model, trained without these pairs, said of them: a rating, or for a log a rank's gain.

    The kept model has learned from every pair, so this is all on which a later version can be compared with it.
    """

    keys: np.ndarray
    answers: np.ndarray
