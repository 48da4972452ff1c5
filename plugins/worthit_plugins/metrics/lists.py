"""Metrics for top-N lists. A row is a user: `truth` counts their relevant items, and `predicted` marks each hit."""

from dataclasses import dataclass
from typing import ClassVar

from worthit.experiments import MeanMetric
from worthit.training import Array


class _ListMetric(MeanMetric):
    tasks: ClassVar[tuple[str, ...]] = ("ranking",)
    higher_is_better: ClassVar[bool] = True
    bounds: ClassVar[tuple[float, float]] = (0, 1)


@dataclass(frozen=True)
class Ndcg(_ListMetric):
    """The gain of a list of new items, 1 / log₂(1 + rank) for each hit, as a share of the best list's."""

    name: ClassVar[str] = "ndcg"
    title: ClassVar[str] = "NDCG"

    def per_row(self, truth: Array, predicted: Array) -> Array:
        import numpy as np

        discounts = 1 / np.log2(np.arange(predicted.shape[1]) + 2)
        return predicted @ discounts / np.cumsum(discounts)[np.minimum(truth, len(discounts)).astype(int) - 1]


@dataclass(frozen=True)
class NdcgRepeats(Ndcg):
    """The NDCG of lists that may repeat what a user has had, on all that the user went on to pick."""

    name: ClassVar[str] = "ndcg-repeats"
    title: ClassVar[str] = "NDCG with repeats"
    repeats: ClassVar[bool] = True


@dataclass(frozen=True)
class Recall(_ListMetric):
    """The share of a user's relevant new items that their list holds."""

    name: ClassVar[str] = "recall"

    def per_row(self, truth: Array, predicted: Array) -> Array:
        return predicted.sum(axis=1) / truth
