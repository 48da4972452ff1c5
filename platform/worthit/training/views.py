"""The same rows, as a model wants to see them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from worthit.training.aliases import Vector
from worthit.training.batch import Batch
from worthit.training.source import Shard, Source


@dataclass(frozen=True, eq=False)
class _ViewShard:
    shard: Shard
    change: Callable[[Batch], Batch]

    def load(self) -> Batch:
        return self.change(self.shard.load())


class View(Source):
    """A source whose every batch passes through `change`, which must be picklable."""

    def __init__(self, source: Source, change: Callable[[Batch], Batch], total_weight: float) -> None:
        self._source, self._change, self._total_weight = source, change, total_weight
        self.n_rows, self.n_features, self.n_classes = source.n_rows, source.n_features, source.n_classes
        self.loss_scale, self.target_mean = source.loss_scale, source.target_mean
        self.in_memory, self.class_weights = source.in_memory, source.class_weights

    @property
    def total_weight(self) -> float:
        return self._total_weight

    def shards(self) -> list[_ViewShard]:
        return [_ViewShard(shard, self._change) for shard in self._source.shards()]

    def sample(self, seed: int = 0) -> Batch:
        return self._change(self._source.sample(seed))

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        return (self._change(chunk) for chunk in self._source.chunks(seed, epoch, start))


def with_raw_target(source: Source) -> Source:
    """The source with its target in its own units."""
    if (source.target_mean, source.loss_scale) == (0, 1):
        return source
    restore = partial(_restored, mean=source.target_mean, scale=source.loss_scale**0.5)
    raw = View(source, restore, source.total_weight)
    raw.target_mean, raw.loss_scale = 0.0, 1.0
    return raw


def raw_values(standardised: Vector, mean: float, scale: float) -> Vector:
    y = standardised.astype(np.float64) * scale + mean
    # Rounding must not turn a count into a fraction, nor 0 into a negative number.
    whole, error = y.round(), 4 * np.finfo(standardised.dtype).eps * (abs(y) + abs(mean))
    return np.where(abs(y - whole) <= error, whole, y)


def _restored(batch: Batch, mean: float, scale: float) -> Batch:
    return replace(batch, y=raw_values(batch.y, mean, scale))
