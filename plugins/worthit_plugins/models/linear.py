from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit.training import Array, LinearModel


@dataclass(frozen=True)
class Linear(LinearModel):
    """Linear regression.

    h = w·x + b, and the cost is ½ (h − y)².
    """

    name: ClassVar[str] = "linear"
    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    is_quadratic: ClassVar[bool] = True

    def cost(self) -> Callable[..., Any]:
        from worthit_plugins.models.costs import squared

        return squared

    def link(self, scores: Array) -> Array:
        return scores[:, 0]
