"""Collaborative filtering by descent on one cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option, recommending, registry
from worthit_plugins.models.factorization import Factorization
from worthit_plugins.recommender.normalising import Normalised

if TYPE_CHECKING:
    import numpy as np

    from worthit.training import Source
    from worthit_plugins.recommender.normalising import Assemble


@dataclass(frozen=True)
class Joint(Normalised):
    """User and item factors at once, from small random values, with any optimizer plugin."""

    name: ClassVar[str] = "joint"

    optimizer: str = option(
        "lbfgs:tol=1e-5", 'A SPEC, in double quotes if it has options: optimizer="adam:lr=0.01".'
    )
    epochs: int | None = option(None, "Passes of a rule, or the most steps of a solver.", at_least=1)

    def __post_init__(self) -> None:
        registry.create("optimizer", self.optimizer, ranges=True)

    def factorize(
        self, residuals: recommending.Ratings, reg: float, training: recommending.Training, assemble: Assemble
    ) -> recommending.Factors:
        import numpy as np

        from worthit.training import ArraySource, Batch, fit

        def source(users: np.ndarray, items: np.ndarray, values: np.ndarray) -> Source:
            rows = np.column_stack([users, items + residuals.n_users])
            return ArraySource(Batch(rows, values.astype(float)), loss_scale=training.loss_scale)

        def factors(parameters: np.ndarray) -> recommending.Factors:
            return assemble(*np.split(parameters.reshape(-1, self.rank), [residuals.n_users]))

        validation = None
        if (pairs := training.validation) and len(pairs.values):
            means = factors(np.zeros((residuals.n_users + residuals.n_items) * self.rank))
            validation = source(
                pairs.users, pairs.items, pairs.values - means.predict(pairs.users, pairs.items)
            )
        optimizer = registry.create("optimizer", self.optimizer)
        fitted = fit(
            Factorization(self.rank, reg),
            optimizer,
            source(residuals.users, residuals.items, residuals.values),
            validation,
            executor=training.executor,
            epochs=self.epochs,
            seed=training.seed,
            on_progress=lambda progress: training.on_progress(progress.fraction),
            curves=training.train is not None,
        )
        training.adopt(fitted, optimizer)
        with np.errstate(over="ignore"):
            return factors(fitted.parameters)
