from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit.training import Array, LinearModel
from worthit_plugins.models.poisson import Poisson
from worthit_plugins.models.quantile import Quantile


@dataclass(frozen=True)
class Linear(LinearModel):
    """Linear regression.

    h = w·x + b, and the cost is ½ (h − y)².
    """

    name: ClassVar[str] = "linear"
    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    is_quadratic: ClassVar[bool] = True

    def for_metric(self, metric: Any) -> LinearModel:
        if metric.name in ("mae", "pinball"):
            return Quantile(self.l2, getattr(metric, "quantile", 0.5))
        return Poisson(self.l2) if metric.name == "poisson" else self

    def cost(self) -> Callable[..., Any]:
        from worthit_plugins.models.costs import squared

        return squared

    def link(self, scores: Array) -> Array:
        return scores[:, 0]
