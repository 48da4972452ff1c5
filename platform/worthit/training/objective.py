"""What a solver minimises."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from worthit.training.aliases import Array, Generator, Vector
from worthit.training.batch import Batch
from worthit.training.executor import Workers
from worthit.training.local_workers import LocalWorkers
from worthit.training.model import Model
from worthit.training.source import Source

# The most values kept of a streamed source, and the most in a problem that is solved to the last digit.
_SAMPLE_VALUES = 4_000_000
SMALL_VALUES = 50_000


def values_per_row(batch: Batch) -> float:
    return max(batch.X.nnz / len(batch) if batch.is_sparse else math.prod(batch.X.shape[1:]), 1.0)


def sample_of(source: Source, first_chunk: Batch) -> Batch:
    """All of a source that is in memory; otherwise a bounded part of its first chunk."""
    if source.in_memory:
        return first_chunk
    return first_chunk.spread(max(int(_SAMPLE_VALUES / values_per_row(first_chunk)), 256))


def _sums(batch: Batch, model: Model, parameters: Vector) -> Vector:
    # Imported late throughout: a solver names `Objective` in its annotations, and listing plugins loads no numpy.
    import numpy as np

    with np.errstate(all="ignore"):
        loss, gradient = model.loss_gradient(parameters, batch) if len(batch) else (0.0, 0 * parameters)
    return np.concatenate([gradient, (loss, batch.total_weight, len(batch))])


class Objective:
    """J(θ), the mean loss plus the penalty, in the model's own units. `objective(θ)` gives J and its gradient.

    Sums over all the data run on the executor's workers. The latest answer is remembered, so asking again is free.
    """

    def __init__(self, model: Model, source: Source, workers: Workers | None = None, seed: int = 0) -> None:
        self.model, self.source, self.seed = model, model.prepare(source), seed
        self._strength = model.penalty(self.source)
        self.total_weight = 0.0
        self.know_size(source.n_rows, self.source.total_weight)
        # The solver's steps so far, and the rows and whole passes that it has read.
        self.steps = self.examples = self.passes = 0
        self.tol: float | None = None
        self._workers = workers
        self._latest: tuple[Vector, float, Vector] | None = None
        # The rows and seconds that the latest answer took, if no solver has asked for it yet.
        self.unclaimed, self.claimed_seconds = (0, 0.0), 0.0
        self._rng: tuple[int, Generator] | None = None

    def __call__(self, parameters: Vector) -> tuple[float, Vector]:
        was_known = self._is_latest(parameters)
        answer = self.measure(parameters)
        self.examples += self.unclaimed[0]
        self.claimed_seconds += self.unclaimed[1] if was_known else 0.0
        self.unclaimed = 0, 0.0
        return answer

    def measure(self, parameters: Vector) -> tuple[float, Vector]:
        """The same answer, for a curve. It counts as the optimizer's work only if that asks for it too."""
        from worthit.compiling import running_seconds

        if not self._is_latest(parameters):
            started = running_seconds()
            sums = self.workers.total(_sums, self.model, parameters)
            # A stream's size may have been an estimate until now.
            self.know_size(int(sums[-1]), float(sums[-2]))
            self.passes += 1
            self.assume(parameters, *self._mean(sums, parameters))
            self.unclaimed = self.n_rows, max(running_seconds() - started, 0.0)
        assert self._latest is not None
        return self._latest[1], self._latest[2].copy()

    def total(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """The sum of `function(batch, *arguments)` over all the rows, on the workers. It counts as a pass."""
        self.examples += self.n_rows
        return self.workers.total(function, *arguments)

    def on(self, batch: Batch, parameters: Vector) -> tuple[float, Vector]:
        """An unbiased estimate of `objective(parameters)` from one batch."""
        self.examples += len(batch)
        sums = _sums(batch, self.model, parameters)
        sums[-2] = len(batch) * self.total_weight / self.n_rows
        return self._mean(sums, parameters)

    def estimate(self, parameters: Vector) -> float:
        """J from a few hundred rows."""
        rows = self.sample.spread(256)
        return self.model.loss_of_few(parameters, rows) / (rows.total_weight or 1.0) + self.penalty_of(
            parameters
        )

    def batches(self, size: int) -> Iterator[Batch]:
        """One shuffled pass over the data, in batches of at most `size` rows. Rows in memory come with their `ids`."""
        for chunk in self.source.chunks(self.seed, int(self.rng.integers(2**31))):
            order = self.rng.permutation(len(chunk))
            for start in range(0, len(chunk), size):
                rows = order[start : start + size]
                yield replace(
                    chunk.take(rows),
                    ids=rows if len(chunk) == self.n_rows and self.source.in_memory else None,
                )

    def assume(self, parameters: Vector, value: float, gradient: Vector) -> None:
        """Takes this as the answer at `parameters`, which saves a pass when a solver can foresee it."""
        self._latest, self.unclaimed = (parameters.copy(), value, gradient), (0, 0.0)

    def safe_rate(self, parameters: Vector, batch_size: int | None = None) -> float:
        """A stable step size for descent near `parameters`, on batches of this size or on all the data."""
        size = min(batch_size or self.n_rows, self.n_rows)
        return self.model.safe_rate(parameters, self.sample, size, self.penalty + 0.0 * parameters)

    def know_size(self, n_rows: int, total_weight: float) -> None:
        if total_weight != self.total_weight:
            # λ / Σ weight: the penalty's gradient is this times θ.
            self.penalty = self._strength / total_weight
        self.n_rows, self.total_weight = n_rows, total_weight

    def penalty_of(self, parameters: Vector) -> float:
        return 0.5 * float((self.penalty * parameters) @ parameters)

    @property
    def rng(self) -> Generator:
        """Random numbers that depend only on the seed and the step, and so are the same after resuming."""
        import numpy as np

        if self._rng is None or self._rng[0] != self.steps:
            self._rng = self.steps, np.random.default_rng([self.seed, self.steps, 1])
        return self._rng[1]

    @property
    def tolerance(self) -> float:
        """The share of J that is not worth another step."""
        if self.tol is not None:
            return self.tol
        return 1e-15 if self.n_rows * values_per_row(self.sample) <= SMALL_VALUES else 1e-6

    @cached_property
    def workers(self) -> Workers:
        return self._workers or LocalWorkers(self.source.shards())

    @cached_property
    def sample(self) -> Batch:
        """A fair sample in this process: all the rows, if they are in memory."""
        return sample_of(self.source, self.source.sample(self.seed))

    def _is_latest(self, parameters: Vector) -> bool:
        return self._latest is not None and bool((parameters == self._latest[0]).all())

    def _mean(self, sums: Vector, parameters: Vector) -> tuple[float, Vector]:
        pull = self.penalty * parameters
        return float(sums[-3] / sums[-2] + 0.5 * (pull @ parameters)), sums[:-3] / sums[-2] + pull
