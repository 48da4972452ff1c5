"""A source that is already in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from worthit.training.batch import Batch
from worthit.training.source import Source

# Below this many values, handing a shard to a thread costs more than it saves.
_SMALLEST_SHARD = 200_000
_MOST_SHARDS = 16


@dataclass(frozen=True, eq=False)
class ArrayShard:
    """A shard that carries its rows with it."""

    batch: Batch

    def load(self) -> Batch:
        return self.batch


class ArraySource(Source):
    """One batch as a source: `ArraySource(Batch(X, y), n_classes=2)`. Nothing is copied."""

    in_memory = True

    def __init__(self, batch: Batch, n_classes: int = 0, loss_scale: float = 1.0) -> None:
        self.batch = batch
        self.n_rows = len(batch)
        self.n_features = int(np.prod(batch.X.shape[1:]))
        self.n_classes = n_classes
        self.loss_scale = loss_scale

    @property
    def total_weight(self) -> float:
        return self.batch.total_weight

    def shards(self) -> list[ArrayShard]:
        values = self.batch.X.nnz if self.batch.is_sparse else self.n_rows * self.n_features
        # Every shard returns a whole gradient, so wide data gets few of them.
        fitting = min(values / max(_SMALLEST_SHARD, 8 * self.n_features), self.n_rows, _MOST_SHARDS)
        count = 2 ** int(np.log2(max(fitting, 1)))
        if count == 1:
            return [ArrayShard(self.batch)]
        edges = [self.n_rows * index // count for index in range(count + 1)]
        return [ArrayShard(self.batch.take(slice(start, stop))) for start, stop in pairwise(edges)]

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        return iter([self.batch][start:])
