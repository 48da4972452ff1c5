"""Where examples come from: memory, files or a generator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol

from worthit.findings import Finding
from worthit.training.aliases import Vector
from worthit.training.batch import Batch


class Shard(Protocol):
    """A picklable handle to some rows, which a worker loads by itself."""

    def load(self) -> Batch: ...


class Source(ABC):
    """A set of examples that can be read any number of times.

    `n_classes` is 0 for regression. A source that standardises its target sets `target_mean`, and `loss_scale` to
    the target's variance; histories then come out in the target's own units. `class_weights` are factors that the
    rows' weights already include. `in_memory` says that a pass is cheap.
    """

    n_rows: int
    n_features: int
    n_classes: int = 0
    loss_scale: float = 1.0
    target_mean: float = 0.0
    class_weights: Vector | None = None
    in_memory: bool = False
    # What the user should know of the passes so far.
    findings: tuple[Finding, ...] = ()

    @property
    def total_weight(self) -> float:
        return float(self.n_rows)

    @abstractmethod
    def shards(self) -> Sequence[Shard]:
        """Every row once, split in a way that does not depend on who reads it."""

    def sample(self, seed: int = 0) -> Batch:
        """Some rows from all over, without a pass: all of them, if they are in memory."""
        return next(filter(len, self.chunks(seed, 0)))

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        """One pass in an order fixed by `seed` and `epoch`, leaving out the first `start` chunks.

        The loop shuffles within a chunk, and reads one chunk ahead. The first chunk of epoch 0 serves as a fair
        sample of the whole, so a source whose rows may be sorted should mix several shards into each chunk.
        """
        import numpy as np

        shards = self.shards()
        for index in np.random.default_rng([seed, epoch]).permutation(len(shards))[start:]:
            yield shards[index].load()
