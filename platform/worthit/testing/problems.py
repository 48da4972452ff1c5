"""Small, seeded problems on which plugins are tried."""

import numpy as np
import scipy.sparse

from worthit.testing.kit import ConformanceError
from worthit.training import ArrayShard, ArraySource, Batch, Model, Source, Vector

_ROWS, _FEATURES = 240, 6
_CLASSES = {"regression": 0, "binary": 2, "multiclass": 3}


def table(task: str, *, sparse: bool = False, counts: bool = False) -> ArraySource:
    """Rows in which half of the values are zero, with a noisy linear target, or with `counts` one from 1 up."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(_ROWS, _FEATURES)) * (rng.random((_ROWS, _FEATURES)) < 0.5)
    classes = _CLASSES[task]
    scores = X @ rng.normal(size=(_FEATURES, classes or 1)) + 0.3 * rng.normal(size=(_ROWS, classes or 1))
    y = scores.argmax(axis=1).astype(float) if classes else scores[:, 0] / scores.std()
    y = np.exp(y / 2).round() + 1 if counts and not classes else y
    return ArraySource(Batch(scipy.sparse.csr_matrix(X) if sparse else X, y), classes)


def sources_for(model: Model) -> list[Source]:
    """The model's own example, or a table for each of its tasks."""
    if own := model.example():
        return [own]
    if not model.tasks:
        raise ConformanceError("a model that is not for tables needs an example() method, to be tried on")
    return [table(task, counts=model.raw_target) for task in model.tasks]


def all_rows(source: Source) -> Batch:
    return next(iter(source.chunks(0, 0)))


def moved_start(model: Model, source: Source) -> Vector:
    """Parameters near the model's own start, which is often too symmetric to show a mistake."""
    rng = np.random.default_rng(1)
    start = model.initial(source, rng)
    return (start + 0.2 * (start.std() or 1.0) * rng.normal(size=start.shape)).astype(start.dtype)


def in_shards(batch: Batch, count: int) -> list[ArrayShard]:
    """Shards of unequal sizes."""
    edges = np.unique((len(batch) * np.linspace(0, 1, count + 1) ** 1.5).astype(int))
    return [ArrayShard(batch.take(slice(*edges[index : index + 2]))) for index in range(len(edges) - 1)]


class ShardedSource(ArraySource):
    """Has eight shards, however few its rows."""

    def shards(self) -> list[ArrayShard]:
        return in_shards(self.batch, 8)
