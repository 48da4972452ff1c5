from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit.training import Array, LinearModel
from worthit_plugins.models.class_weight import ClassWeighted


@dataclass(frozen=True)
class Softmax(ClassWeighted, LinearModel):
    """Multinomial logistic regression, for any number of classes.

    pₖ = exp(wₖ·x + bₖ) / Σⱼ exp(wⱼ·x + bⱼ), and the cost is −log p of the true class.
    """

    name: ClassVar[str] = "softmax"
    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass")
    per_class: ClassVar[bool] = True
    max_curvature: ClassVar[float] = 0.5
    outlier_curvature: ClassVar[float] = 0.5 / 32

    def cost(self) -> Callable[..., Any]:
        from worthit_plugins.models.costs import softmax

        return softmax

    def link(self, scores: Array) -> Array:
        from scipy.special import softmax

        return softmax(scores, axis=1)

    def curvatures(self, scores: Array) -> Array:
        probabilities = self.link(scores)
        return probabilities * (1 - probabilities)
