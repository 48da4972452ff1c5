"""Races a portfolio's candidates over the folds until the time is up. Those that add nothing leave early."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from worthit.analysis import own_loss
from worthit.data import Dataset
from worthit.errors import InputError
from worthit.experiments import HeldOut, Metric, Trial, TrialContext
from worthit.tables.blending import blend, greedy_weights
from worthit.tables.contender import Contender
from worthit.tables.metrics import objective_of
from worthit.tables.portfolio import Portfolio, entrants
from worthit.tables.rounds import threads_for
from worthit.tables.rows import training_rows
from worthit.training import usable_cores

# Of the budget: what is kept for blending and for the record, and the most that one candidate may take of a core.
_OVERHEAD, _LARGEST_SHARE = 0.04, 0.55
# A candidate leaves if it trails the blend by this share over the folds so far, and a little of it does the blend harm.
_TRAILING, _LITTLE = 0.12, 0.05
# Past this many rows, a fifth more of them gains less than the time of a refit does.
_MOST_REFITTED_ROWS = 100_000
_ENOUGH_ROWS = 6000


@contextlib.contextmanager
def side_by_side(workers: int) -> Iterator[None]:
    """For several fits at once. Each gets one core, and none waits long for Python's lock between its short rounds."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, 2e-4))
    try:
        with threadpool_limits(1 if workers > 1 else None, "blas"):
            yield
    finally:
        sys.setswitchinterval(usual)


def with_fewer_folds(dataset: Dataset) -> Dataset:
    """Only the last folds, where those score rows enough. A race's time is better spent on more candidates."""
    scored = np.cumsum([fold.held_out.cells.height for fold in reversed(dataset.folds)])
    count = max(int(scored.searchsorted(_ENOUGH_ROWS)) + 1, 3 if dataset.split.ordered else 2)
    return replace(
        dataset,
        folds=dataset.folds[-count:],
        split=replace(dataset.split, folds=dataset.split.folds[-count:]),
    )


class Race:
    """`contenders` are those that started. `trail` has the seconds and the blend's loss after each that finished."""

    def __init__(
        self,
        trial: Trial,
        dataset: Dataset,
        rows: HeldOut,
        metric: Metric,
        context: TrialContext,
        refit: bool,
    ) -> None:
        portfolio: Portfolio = trial["model"]
        if rows.in_sample:
            raise InputError(
                f"{portfolio.name} chooses by held-out rows, but none are held out. Leave --validation out: the "
                "model is trained on all the rows in the end."
            )
        self.started = time.time()
        is_given = portfolio.budget is None and math.isfinite(context.deadline)
        self.seconds = context.seconds_left if is_given else min(portfolio.seconds, context.seconds_left)
        self.dataset, self.rows, self.objective, self.context = (
            dataset,
            rows,
            objective_of(metric, rows.classes),
            context,
        )
        self.deadline = self.started + self.seconds * (1 - _OVERHEAD)
        self.saves_for_refit = refit and (dataset.split.ordered or dataset.rows <= _MOST_REFITTED_ROWS)
        train = training_rows(dataset, dataset.folds[-1])[0]
        # A large table's candidates take turns, and each uses every core.
        self.workers = usable_cores() // threads_for(train)
        self._fits = len(dataset.folds) + 1.3 * self.saves_for_refit
        per_fit = max(self.deadline - time.time(), 0) * _LARGEST_SHARE / self._fits * threads_for(train)
        self.offered = entrants(trial, train, per_fit, dataset.task, metric)
        self.contenders: list[Contender] = []
        self.finished: dict[Contender, np.ndarray] = {}
        self.trail: list[tuple[float, float]] = []
        self._weights, self._lock, self._is_over = np.zeros(0), threading.Lock(), False

    def run(self) -> None:
        waiting = list(self.offered)
        running: set[Future[None]] = set()
        pool = ThreadPoolExecutor(self.workers, thread_name_prefix="worthit-race")
        try:
            with side_by_side(self.workers):
                while True:
                    while (
                        waiting and len(running) < self.workers and self._has_time_for_another(bool(running))
                    ):
                        self.contenders.append(Contender(*waiting.pop(0), self.dataset))
                        running.add(pool.submit(self._run, self.contenders[-1]))
                    # One that overruns, as while it compiles, is left behind.
                    if not running or (self.finished and self._seconds_left() < -0.05 * self.seconds):
                        break
                    done, running = wait(running, 0.1, FIRST_COMPLETED)
                    for future in done:
                        future.result()
                    self.context.on_progress(min((time.time() - self.started) / (self.seconds or 1), 1), None)
        finally:
            with self._lock:
                self._is_over = True
            pool.shutdown(wait=False)
        if not self.finished:
            raise self.contenders[0].error  # type: ignore[misc]

    def refit_seconds(self, members: list[Contender]) -> float:
        costs = [member.refit_seconds for member in members]
        return max([sum(costs) / self.workers, *costs])

    def _seconds_left(self) -> float:
        with self._lock:
            members = [one for one, weight in zip(self.finished, self._weights, strict=True) if weight]
        return self.deadline - time.time() - (self.refit_seconds(members) if self.saves_for_refit else 0)

    def _has_time_for_another(self, is_busy: bool) -> bool:
        if not self.finished:
            return not is_busy or self._seconds_left() > 0
        quickest = min(min(one.seconds) for one in list(self.finished))
        return self._seconds_left() > max(0.08 * self.seconds, quickest * self._fits)

    def _run(self, contender: Contender) -> None:
        limit = time.time() + _LARGEST_SHARE * self.seconds
        may_restart = len(self.dataset.folds) > 1
        serial = "serial" if self.workers > 1 else None
        context = TrialContext(self.context.seed + self.contenders.index(contender), serial)
        try:
            while not contender.is_complete:
                left = min(self._seconds_left(), limit - time.time())
                if self._is_over or (self.finished and self._seconds_left() <= 0):
                    return
                share = max(left, 0) / (self._fits - contender.folds_done)
                contender.run_fold(replace(context, deadline=time.time() + share))
                if may_restart and contender.has_hardly_begun and self._seconds_left() > self.seconds / 4:
                    # Its share went on compiling, which is done now.
                    contender.start_again()
                    limit, may_restart = time.time() + _LARGEST_SHARE * self.seconds, False
                elif not contender.is_complete and self._trails(contender):
                    contender.dropped = "it trailed the others, and added nothing to their blend"
                    return
        except Exception as error:
            contender.error = error
            return
        predictions = contender.predictions()
        with self._lock:
            if not self._is_over:
                self.finished[contender] = predictions
                self._weights = greedy_weights(self.objective, self.rows, list(self.finished.values()))
                self.trail.append((time.time() - self.started, self.loss(self._blend())))

    def loss(self, predictions: np.ndarray) -> float:
        """On the last folds, which these predictions are for."""
        last = slice(len(self.rows) - len(predictions), None)
        weights = None if self.rows.weights is None else self.rows.weights[last]
        return own_loss(self.objective, self.rows.truth[last], predictions, weights)

    def _blend(self) -> np.ndarray:
        return blend(self._weights, list(self.finished.values()))

    def _trails(self, contender: Contender) -> bool:
        # One stretch of time says little of the others.
        if len(self.finished) < 2 or (self.rows.ordered and contender.folds_done < 2):
            return False
        own = contender.predictions()
        with self._lock:
            others = self._blend()[-len(own) :]
        best = self.loss(others)
        is_behind = self.loss(own) - best > _TRAILING / contender.folds_done * abs(best)
        return is_behind and self.loss((1 - _LITTLE) * others + _LITTLE * own) > best
