from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit import option
from worthit.training import Array, LinearModel


@dataclass(frozen=True)
class Quantile(LinearModel):
    """Linear quantile regression. At the median, it minimises the absolute error.

    h = w·x + b, and the cost is q (y − h) below y and (1 − q)(h − y) above, with its corner slightly rounded.
    """

    name: ClassVar[str] = "quantile"
    gives_way: ClassVar[bool] = True
    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    loss_degree: ClassVar[int] = 1
    max_curvature: ClassVar[float] = 4.0
    outlier_curvature: ClassVar[float] = 0.25 / 32

    quantile: float = option(0.5, "The quantile, q.", above=0, below=1)

    @property
    def learns(self) -> str:
        return f"pinball:quantile={self.quantile}"

    def cost(self) -> Callable[..., Any]:
        from worthit_plugins.models.costs import pinball

        return pinball(self.quantile)

    def link(self, scores: Array) -> Array:
        return scores[:, 0]
