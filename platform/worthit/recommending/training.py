"""What a recommender is given besides the ratings, and the curves that come of its progress."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
from numba.core import event

from worthit.findings import Finding
from worthit.recommending.parts import RatingScale
from worthit.recommending.predictor import Predictor
from worthit.training import Fitted, History


@dataclass(frozen=True, eq=False)
class CurvePairs:
    """Pairs on which a curve is measured, by their numbers in training, with standardised ratings.

    A further `others` pairs have an unknown user or item, so no predictor changes their summed `other_loss`.
    """

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    scale: RatingScale
    others: int = 0
    other_loss: float = 0.0

    def loss(self, predictor: Predictor | None) -> float:
        """Mean squared error / 2, in the ratings' units. None predicts the mean rating."""
        predictions = (
            np.zeros(len(self.values)) if predictor is None else predictor.predict(self.users, self.items)
        )
        if not np.isfinite(predictions).all():
            return math.inf
        errors = self.scale.restored(predictions) - (self.values * self.scale.spread + self.scale.mean)
        return self.with_others(float(np.sum(errors**2)) / 2 / max(len(errors), 1))

    def with_others(self, loss: float) -> float:
        return (loss * len(self.values) + self.other_loss) / (len(self.values) + self.others)


@dataclass
class Training:
    """Draw random numbers from `rng`, sum gradients on `executor`, and `record` the predictor after each pass."""

    seed: int = 0
    executor: Any = None
    train: CurvePairs | None = None
    validation: CurvePairs | None = None
    on_progress: Callable[[float], None] = lambda fraction: None
    history: History = field(default_factory=History)
    # The optimizer plugin that did the work, if one did, so that advice can name its options.
    optimizer: Any = None
    # Set by a sampler. It minimises no training loss, so its verdict is whether its curves have settled.
    is_sampling: bool = False
    findings: list[Finding] = field(default_factory=list)
    # Set for the many fits of a learning curve, where a good model soon is worth more than the best one.
    is_rough: bool = False
    _clock: float = 0.0
    _compiling: event.TimingListener = field(default_factory=event.TimingListener)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @property
    def loss_scale(self) -> float:
        """What turns a squared error of standardised ratings into one of the user's."""
        return self.train.scale.spread**2 if self.train else 1.0

    def record(self, predictor: Predictor | None, passes: int, planned: int, penalty: float = 0.0) -> None:
        """Adds a point to the curves, after this many of the planned passes over the ratings.

        `penalty` is what the cost being minimised adds to ½ Σ error².
        """
        history = self.history
        history.seconds.append(history.seconds[-1] + self._now() - self._clock if history.seconds else 0.0)
        history.epochs, history.planned_epochs = passes, planned
        history.examples.append(passes * history.rows)
        for pairs, curve in ((self.train, history.train_loss), (self.validation, history.validation_loss)):
            if pairs:
                curve.append(pairs.loss(predictor))
        if self.train:
            history.objective.append(history.train_loss[-1] + penalty * self.loss_scale / history.rows)
        self.on_progress(passes / planned)
        self._clock = self._now()

    def adopt(self, fitted: Fitted, optimizer: Any) -> None:
        """Takes the curves of `worthit.training.fit` on the `validation` pairs, in place of recorded ones."""
        self.history, self.optimizer = fitted.history, optimizer
        self.findings += fitted.findings
        if self.validation:
            self.history.validation_loss = list(
                map(self.validation.with_others, self.history.validation_loss)
            )

    @contextmanager
    def running(self, rows: int) -> Iterator[None]:
        self.history.rows = self.history.batch_size = rows
        self.record(None, 0, 1)
        with event.install_listener("numba:compiler_lock", self._compiling):
            yield

    def finish(self, predictor: Predictor) -> None:
        if self.history.stopped != "running":
            return
        self.history.stopped = "epochs"
        if len(self.history.examples) == 1:
            # A recommender that recorded nothing was solved in one pass.
            self.record(predictor, 1, 1)
            self.history.stopped = "converged"

    def _now(self) -> float:
        """A clock that stands still while kernels compile."""
        return perf_counter() - (self._compiling.duration if self._compiling.done else 0.0)
