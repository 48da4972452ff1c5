"""Metrics of how well the probabilities order the rows, whatever the threshold."""

import math
from dataclasses import dataclass
from typing import ClassVar

from worthit.training import Array
from worthit_plugins.metrics.positive import OfPositives


@dataclass(frozen=True)
class Auc(OfPositives):
    """The area under the ROC curve: the chance that a positive row scores above a negative one."""

    name: ClassVar[str] = "auc"
    title: ClassVar[str] = "AUC"
    higher_is_better: ClassVar[bool] = True
    bounds: ClassVar[tuple[float, float]] = (0, 1)

    def score(self, truth: Array, predicted: Array, weights: Array | None = None) -> float:
        positive, negative = _by_threshold(truth == self.index, predicted[:, self.index], weights)
        pairs = positive.sum() * negative.sum()
        return float(negative @ (positive.cumsum() - positive / 2) / pairs) if pairs else math.nan


@dataclass(frozen=True)
class PrAuc(OfPositives):
    """The area under the precision-recall curve, as average precision. It suits a rare positive class."""

    name: ClassVar[str] = "pr-auc"
    title: ClassVar[str] = "PR-AUC"
    higher_is_better: ClassVar[bool] = True
    bounds: ClassVar[tuple[float, float]] = (0, 1)

    def score(self, truth: Array, predicted: Array, weights: Array | None = None) -> float:
        positive, negative = _by_threshold(truth == self.index, predicted[:, self.index], weights)
        precision = positive.cumsum() / (positive + negative).cumsum().clip(1e-300)
        return float(positive @ precision / positive.sum()) if positive.sum() else math.nan


def _by_threshold(is_positive: Array, scores: Array, weights: Array | None) -> tuple[Array, Array]:
    """The weight of the positive and of the negative rows at each distinct score, from the highest down."""
    import numpy as np

    rank = np.unique(-scores, return_inverse=True)[1]
    weights = np.ones(len(scores)) if weights is None else weights
    return np.bincount(rank, weights * is_positive), np.bincount(rank, weights * ~is_positive)
