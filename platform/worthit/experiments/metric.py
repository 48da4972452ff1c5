"""The contract of a `metric` plugin: from held-out truth and predictions to a number."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from worthit import registry
from worthit.errors import InputError

if TYPE_CHECKING:
    import numpy as np

_TASK_WORDS = {
    "regression": "numbers",
    "binary": "two classes",
    "multiclass": "more than two classes",
    "ranking": "top-N lists",
}


class Metric(ABC):
    """A `metric` plugin. Intervals come from scoring the rows again with some of them left out.

    For regression, `truth` and `predicted` are numbers in the target's units. For classes, `truth` holds class indices
    and `predicted` one probability a row and class. For ranking, a row is a user: `truth` counts their relevant items,
    and `predicted` has 1 at each place of their list that holds one. `bounds` is the range of the score.
    """

    name: ClassVar[str]
    # How tables and sentences name it. By default, by its name.
    title: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ("regression", "binary", "multiclass")
    higher_is_better: ClassVar[bool] = False
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    @abstractmethod
    def score(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
        """NaN where the score has no meaning, as the AUC has none on rows of one class."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and "title" not in vars(cls):
            cls.title = cls.name

    def prepare(self, truth: np.ndarray, classes: Sequence[str]) -> Self:
        """Called before any training. It returns the metric to use, or raises an InputError if it does not fit."""
        return self

    def room(self, value: float) -> float:
        """What a share of this score is a share of: an AUC of 0.95 has 0.05 left to gain, not 0.95."""
        top = self.bounds[1]
        return top - value if self.higher_is_better and top < math.inf and value > top / 2 else abs(value)

    def as_loss(self, value: Any) -> Any:
        """A score, or an array of them, turned so that lower is better."""
        return -value if self.higher_is_better else value


class MeanMetric(Metric):
    """A metric that is a mean over the rows, or a function of one. Its intervals cost no further scoring."""

    @abstractmethod
    def per_row(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """One number for each row."""

    def finish(self, mean: Any) -> Any:
        """The score, from the mean of `per_row`. It is also given arrays of means."""
        return mean

    def score(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
        import numpy as np

        return float(self.finish(np.average(self.per_row(truth, predicted), weights=weights)))


def choose_metric(spec: object, task: str, truth: np.ndarray, classes: Sequence[str] = ()) -> Metric:
    """The metric of a SPEC or instance, ready for these labels. By default the RMSE, log-loss or NDCG."""
    metric: Metric = registry.create(
        "metric", spec or ("log-loss" if classes else "ndcg" if task == "ranking" else "rmse")
    )
    if task not in metric.tasks:
        fitting = [one.name for one in registry.available("metric") if task in getattr(one.cls, "tasks", ())]
        scores = " or ".join(_TASK_WORDS.get(each, each) for each in metric.tasks)
        raise InputError(
            f"The metric {metric.name} scores {scores}, but this task has {_TASK_WORDS.get(task, task)}. "
            f"Choose from: {', '.join(fitting)}."
        )
    return metric.prepare(truth, classes)
