from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit import InputError
from worthit.training import Array, Batch, Generator, LinearModel, Source, Vector


@dataclass(frozen=True)
class Poisson(LinearModel):
    """Poisson regression, for counts and other amounts whose effects multiply.

    h = exp(w·x + b), and the cost is y log(y / h) − y + h.
    """

    name: ClassVar[str] = "poisson"
    gives_way: ClassVar[bool] = True
    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    raw_target: ClassVar[bool] = True
    learns: ClassVar[str] = "poisson"

    def cost(self) -> Callable[..., Any]:
        from worthit_plugins.models.costs import poisson

        return poisson

    def link(self, scores: Array) -> Array:
        import numpy as np

        return np.exp(scores[:, 0])

    def curvatures(self, scores: Array) -> Array:
        import numpy as np

        return np.exp(scores)

    def prepare(self, source: Source) -> Source:
        if (lowest := source.sample().y.min()) < 0:
            raise InputError(f"The model poisson learns counts, but the target goes down to {lowest:g}.")
        return source

    def initial(self, source: Source, rng: Generator) -> Vector:
        import numpy as np

        parameters, rows = super().initial(source, rng), source.sample()
        parameters[-1] = np.log(max(np.average(rows.y, weights=rows.weights), 1e-9))
        return parameters

    def safe_rate(self, parameters: Vector, sample: Batch, batch_size: int, penalty: Vector) -> float:
        """The curvature is the prediction, so it is about as large as the counts."""
        size = (sample.y @ sample.y) / (sample.y.sum() or 1.0)
        return super().safe_rate(parameters, sample, batch_size, penalty) / max(float(size), 1.0)
