"""Small learning problems, in memory and streamed."""

from dataclasses import dataclass, field

import numpy as np

from worthit.training import ArrayShard, ArraySource, Batch, Source

CLASSES = {"linear": 0, "logistic": 2, "softmax": 3, "mlp": 3}


def problem(model, rows=600, features=6, seed=0):
    """Correlated features, and a noisy linear target of the kind that the model needs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features))
    X[:, 1:] += 0.7 * X[:, :-1]
    scores = X @ np.random.default_rng(features).standard_normal((features, 3)) / np.sqrt(features)
    scores += 0.5 + rng.standard_normal((rows, 3))
    classes = CLASSES[model]
    return ArraySource(Batch(X, scores[:, :classes].argmax(axis=1) if classes else scores[:, 0]), classes)


@dataclass(frozen=True)
class CountedShard(ArrayShard):
    loads: list = field(default_factory=list)

    def load(self):
        self.loads.append(len(self.batch))
        return self.batch


class Stream(Source):
    """The same rows in pieces. `loads` lists the size of every piece that was read."""

    def __init__(self, source, pieces=5, miscount=1.0):
        self.n_rows = round(source.n_rows * miscount)
        self.n_features, self.n_classes, self.loads = source.n_features, source.n_classes, []
        parts = np.array_split(np.arange(source.n_rows), pieces)
        self._shards = [CountedShard(source.batch.take(rows), self.loads) for rows in parts]

    def shards(self):
        return self._shards
