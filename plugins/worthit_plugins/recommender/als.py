"""Alternating least squares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option, recommending
from worthit_plugins.recommender.normalising import Normalised

if TYPE_CHECKING:
    from worthit_plugins.recommender.normalising import Assemble


@dataclass(frozen=True)
class Als(Normalised):
    """User factors from item factors and back, in turn. Each half is exact, so J never rises."""

    name: ClassVar[str] = "als"

    epochs: int = option(15, "Passes over users and items.", at_least=1)

    def factorize(
        self, residuals: recommending.Ratings, reg: float, training: recommending.Training, assemble: Assemble
    ) -> recommending.Factors:
        import numpy as np

        precision = reg * np.eye(self.rank)
        users = 0.3 * training.rng.standard_normal((residuals.n_users, self.rank), np.float32)
        for sweep in range(1, self.epochs + 1):
            items, _ = recommending.solve_rows(residuals.by_item, users, precision)
            users, _ = recommending.solve_rows(residuals.by_user, items, precision)
            factors = assemble(users, items)
            training.record(factors, sweep, self.epochs, reg / 2 * float(np.sum(users**2) + np.sum(items**2)))
        return factors
