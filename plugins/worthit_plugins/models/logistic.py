from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit.training import Array, LinearModel
from worthit_plugins.models.class_weight import ClassWeighted


@dataclass(frozen=True)
class Logistic(ClassWeighted, LinearModel):
    """Logistic regression, for two classes.

    p = 1 / (1 + exp(−w·x − b)), and the cost is −y log p − (1 − y) log(1 − p).
    """

    name: ClassVar[str] = "logistic"
    tasks: ClassVar[tuple[str, ...]] = ("binary",)
    max_curvature: ClassVar[float] = 0.25
    outlier_curvature: ClassVar[float] = 0.25 / 32

    def cost(self) -> Callable[..., Any]:
        from worthit_plugins.models.costs import logistic

        return logistic

    def link(self, scores: Array) -> Array:
        from scipy.special import expit

        return expit(scores * [-1.0, 1.0])

    def curvatures(self, scores: Array) -> Array:
        import numpy as np

        small = np.exp(-np.abs(scores))
        return small / (1 + small) ** 2
