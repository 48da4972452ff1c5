"""A source that is already in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from worthit.errors import InputError
from worthit.training.batch import Batch
from worthit.training.source import Source

# In values. Below the first, handing a shard to a thread costs more than it saves.
_SMALLEST_SHARD = 450_000
_USUAL_SHARD = 8_000_000
_MOST_SHARDS = 16


@dataclass(frozen=True, eq=False)
class ArrayShard:
    """A shard that carries its rows with it."""

    batch: Batch

    def load(self) -> Batch:
        return self.batch


class ArraySource(Source):
    """One batch as a source: `ArraySource(Batch(X, y), n_classes=2)`. Dense and CSR rows are not copied."""

    in_memory = True

    def __init__(self, batch: Batch, n_classes: int = 0, loss_scale: float = 1.0) -> None:
        lengths = {batch.X.shape[0], len(batch), len(batch if batch.weights is None else batch.weights)}
        if len(lengths) > 1:
            raise InputError(
                f"X, y and weights must have the same number of rows, but have {sorted(lengths)}."
            )
        self.batch = replace(batch, X=batch.X.tocsr()) if hasattr(batch.X, "tocsr") else batch
        self.n_rows = len(batch)
        self.n_features = math.prod(batch.X.shape[1:])
        self.n_classes = n_classes
        self.loss_scale = loss_scale

    @property
    def total_weight(self) -> float:
        return self.batch.total_weight

    def shards(self) -> list[ArrayShard]:
        return self._shards

    @cached_property
    def _shards(self) -> list[ArrayShard]:
        # A row costs about as much as 30 dense values, and a sparse value as 10.
        values = self.n_rows * 30 + (
            10 * self.batch.X.nnz if self.batch.is_sparse else self.n_rows * self.n_features
        )
        # Every shard returns a whole gradient, so wide data gets few of them.
        fitting = max(values / _USUAL_SHARD, min(values / _SMALLEST_SHARD, 2))
        fitting = min(fitting, values / (300 * self.n_features + 1), self.n_rows, _MOST_SHARDS)
        count = 2 ** int(math.log2(max(fitting, 1)))
        if count == 1:
            return [ArrayShard(self.batch)]
        edges = [self.n_rows * index // count for index in range(count + 1)]
        return [ArrayShard(self.batch.take(slice(start, stop))) for start, stop in pairwise(edges)]

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        return iter([self.batch][start:])
