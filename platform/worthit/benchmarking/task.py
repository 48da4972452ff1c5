"""A benchmark's runs as a task on the experiment path."""

import contextlib
import math
import operator
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from worthit import analysis, registry, training
from worthit.benchmarking.problem import Problem
from worthit.experiments import FunctionTask, LearningTask, LoggedMetric, Trial, TrialContext, TrialResult

# The models and optimizers that this process has compiled and imported for.
_warm: set[tuple[object, ...]] = set()
# The start of a run is timed again, up to this share of it and this many seconds.
_REPEATED_SHARE, _REPEATED_SECONDS = 0.2, 0.05


class _Enough(BaseException):
    """Ends a repeated run."""


class BenchmarkTask(LearningTask):
    """A trial has a `problem` and an `optimizer`. Its `off_clock_seconds` went on compiling and measuring."""

    metric = LoggedMetric("best_loss")

    def __init__(self, problems: Sequence[Problem], is_timed: bool = True) -> None:
        self.is_timed = is_timed
        self.problems = {problem.name: problem for problem in problems}
        self.sources = {name: digest for problem in problems for name, digest in problem.sources.items()}

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        problem, started = self.problems[trial["problem"].name], time.perf_counter()
        result = (_run_experiment if problem.experiment else _train)(problem, trial["optimizer"], context)
        if self.is_timed and problem.train and result.verdict != "diverged":
            _time_again(problem, trial["optimizer"], context.seed, result.history)
        seconds = result.history.seconds[-1]
        metrics = {
            "best_loss": min(filter(math.isfinite, problem.losses_in(result.history)), default=math.nan),
            "seconds": seconds,
            "examples": result.history.examples[-1],
            "off_clock_seconds": time.perf_counter() - started - seconds,
        }
        return replace(result, metrics=result.metrics | metrics)


def _train(problem: Problem, optimizer: training.Optimizer, context: TrialContext) -> TrialResult:
    assert problem.train
    arguments = problem.model, optimizer, problem.train, problem.validation
    if (key := (problem.name, problem.model, type(optimizer))) not in _warm:
        _warm.add(key)
        # The first call pays for imports and compiling. If it fails, so will the run, which is recorded.
        with contextlib.suppress(Exception):
            training.fit(*arguments, epochs=1, deadline=0.0)
    fitted = training.fit(
        *arguments,
        epochs=problem.epochs,
        seed=context.seed,
        on_progress=lambda progress: context.on_progress(progress.fraction, progress.history),
    )
    judgement = analysis.judge(fitted.history, optimizer, problem.model)
    return TrialResult(fitted.history, judgement.verdict, (*judgement.findings, *fitted.findings), {})


def _time_again(
    problem: Problem, optimizer: training.Optimizer, seed: int, history: training.History
) -> None:
    """Each stretch keeps its shorter time. A pause of the process would dwarf a time of a few milliseconds."""
    assert problem.train
    if len(history.seconds) < 2 or history.seconds[1] > _REPEATED_SECONDS:
        return
    again = training.History()

    def watch(progress: training.Progress) -> None:
        nonlocal again
        again = progress.history
        if progress.fraction >= _REPEATED_SHARE or again.seconds[-1] > _REPEATED_SECONDS:
            raise _Enough

    with contextlib.suppress(_Enough):
        arguments = problem.model, optimizer, problem.train, problem.validation
        deadline = time.time() + 10 * _REPEATED_SECONDS
        training.fit(*arguments, epochs=problem.epochs, seed=seed, on_progress=watch, deadline=deadline)
    stretches, others = np.diff(history.seconds), np.diff(again.seconds)
    same = sum(takewhile(bool, map(operator.eq, history.examples[1:], again.examples[1:])))
    stretches[:same] = np.minimum(stretches[:same], others[:same])
    history.seconds[1:] = (history.seconds[0] + np.cumsum(stretches)).tolist()


def _run_experiment(problem: Problem, optimizer: training.Optimizer, context: TrialContext) -> TrialResult:
    experiment = replace(problem.experiment, optimizer=registry.spec_of(optimizer))
    task = FunctionTask(problem.loss, maximize=False, judges_metric=True)
    return task.fit(Trial.of(problem.name, experiment=experiment), context)
