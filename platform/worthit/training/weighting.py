"""Class weights, as a view of a source."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from worthit.training.aliases import Vector
from worthit.training.batch import Batch
from worthit.training.local_workers import LocalWorkers
from worthit.training.source import Shard, Source


def _class_totals(batch: Batch, n_classes: int) -> Vector:
    return np.bincount(batch.y.astype(np.intp), batch.weights, n_classes).astype(np.float64)


def _weighted(batch: Batch, by_class: Vector) -> Batch:
    weights = by_class[batch.y.astype(np.intp)]
    return replace(batch, weights=weights if batch.weights is None else weights * batch.weights)


@dataclass(frozen=True, eq=False)
class _WeightedShard:
    shard: Shard
    by_class: Vector

    def load(self) -> Batch:
        return _weighted(self.shard.load(), self.by_class)


class _Balanced(Source):
    def __init__(self, source: Source) -> None:
        self.source = source
        self.n_rows, self.n_features, self.n_classes = source.n_rows, source.n_features, source.n_classes
        self.in_memory = source.in_memory
        totals = LocalWorkers(source.shards()).total(_class_totals, source.n_classes)
        self.by_class = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)

    @property
    def total_weight(self) -> float:
        return self.source.total_weight

    def shards(self) -> list[_WeightedShard]:
        return [_WeightedShard(shard, self.by_class) for shard in self.source.shards()]

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        return (_weighted(chunk, self.by_class) for chunk in self.source.chunks(seed, epoch, start))


def balanced(source: Source) -> Source:
    """The source with its rows weighted so that every class counts the same. Counting them takes one pass."""
    return source if isinstance(source, _Balanced) or not source.n_classes else _Balanced(source)
