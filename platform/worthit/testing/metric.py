"""What every metric has to do, on each of its tasks."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worthit.experiments import Metric
from worthit.testing.kit import require, require_close

_ROWS = 200
_CLASSES = {"regression": 0, "binary": 2, "multiclass": 3, "ranking": 0}


class _Case(NamedTuple):
    task: str
    metric: Metric
    truth: np.ndarray
    good: np.ndarray
    poor: np.ndarray


def names_its_tasks(metric: Metric) -> None:
    require(metric.tasks and set(metric.tasks) <= set(_CLASSES), f"tasks must be among {', '.join(_CLASSES)}")


def scores_lie_within_its_bounds(metric: Metric) -> None:
    for case in _cases(metric):
        for value in (case.metric.score(case.truth, predicted) for predicted in (case.good, case.poor)):
            is_sound = math.isfinite(value) and metric.bounds[0] <= value <= metric.bounds[1]
            require(is_sound, f"a score for {case.task} is {value}, and its bounds are {metric.bounds}")


def better_predictions_rank_first(metric: Metric) -> None:
    for case in _cases(metric):
        good, poor = (case.metric.score(case.truth, predicted) for predicted in (case.good, case.poor))
        problem = f"good predictions score {good:.4g} and poor ones {poor:.4g}; check higher_is_better"
        require(metric.as_loss(good) < metric.as_loss(poor), problem)


def ignores_the_order_of_the_rows(metric: Metric) -> None:
    order = np.random.default_rng(1).permutation(_ROWS)
    for _, ready, truth, good, _ in _cases(metric):
        require_close(
            ready.score(truth[order], good[order]), ready.score(truth, good), "shuffling changes it"
        )


def a_weight_counts_as_copies_do(metric: Metric) -> None:
    counts = np.random.default_rng(1).integers(1, 4, _ROWS)
    for _, ready, truth, _, poor in _cases(metric):
        copied = ready.score(truth.repeat(counts), poor.repeat(counts, axis=0))
        require_close(ready.score(truth, poor, counts.astype(float)), copied, "weights differ from copies")


def leaves_its_arguments_as_they_are(metric: Metric) -> None:
    for _, ready, truth, good, _ in _cases(metric):
        given = truth.copy(), good.copy()
        ready.score(*given)
        require(all(map(np.array_equal, given, (truth, good))), "it changed rows that other trials share")


def copes_with_rows_of_one_value(metric: Metric) -> None:
    """An interval scores parts of the rows. NaN is a fine answer, but an error would end the run."""
    for _, ready, truth, good, _ in _cases(metric):
        alike = truth == truth[0]
        with np.errstate(all="ignore"):
            float(ready.score(truth[alike], good[alike]))


def _cases(metric: Metric) -> Iterator[_Case]:
    rng = np.random.default_rng(0)
    for task in (task for task in metric.tasks if task in _CLASSES):
        count = _CLASSES[task]
        if count:
            truth = rng.integers(0, count, _ROWS).astype(float)
            odds = [
                np.exp(lead * np.eye(count)[truth.astype(int)] + rng.normal(size=(_ROWS, count)))
                for lead in (3, 0)
            ]
            good, poor = (one / one.sum(axis=1, keepdims=True) for one in odds)
        elif task == "ranking":
            truth = np.full(_ROWS, 10.0)
            good, poor = ((rng.random((_ROWS, 10)) < chance).astype(float) for chance in (0.7, 0.1))
        else:
            truth = 1.0 + rng.poisson(rng.uniform(2, 30, _ROWS))
            good, poor = (truth * np.exp(spread * rng.normal(size=_ROWS)) for spread in (0.05, 0.8))
        yield _Case(task, metric.prepare(truth, ["a", "b", "c"][:count]), truth, good, poor)
