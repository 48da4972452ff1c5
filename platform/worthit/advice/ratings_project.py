"""Ratings, or a log of views or purchases, as a project to advise on."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from worthit import recommending
from worthit.advice.commands import Command
from worthit.advice.project import Prices, Project, spec_of
from worthit.errors import InputError
from worthit.experiments import Budget, Trial, TrialContext, UsualLoss


class RatingsProject(Project):
    """`usual` are the recommenders that `recommender compare` would try."""

    kind: ClassVar[str] = "ratings"
    verbs: ClassVar[tuple[str, str]] = "recommender fit", "recommender advise"
    unit: ClassVar[str] = "ratings"
    role: ClassVar[str] = "recommender"

    def __init__(
        self,
        learning: "recommending.RatingsTask",
        trial: Trial,
        usual: Sequence[Trial],
        command: Command,
        folder: Path,
        prices: Prices | None = None,
    ) -> None:
        if learning.problem.validation is None:
            raise InputError("Advice needs held-out ratings. Give --validation a larger fraction, or a file.")
        super().__init__(trial, command, folder, prices, command.options.get("seed", 0))
        self.learning, self.usual = learning, usual
        # A learning curve of ratings measures their squared error.
        self.has_curve = isinstance(self.metric, UsualLoss)

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.learning.problem.train), len(self.learning.problem.whole)

    def start(self, budget: Budget) -> None:
        self.budget, started = budget, time.time()
        self._keep(self.learning.fit(self.trial, TrialContext(self.seed)))
        self.seconds = time.time() - started

    def rivals(self) -> list[Trial]:
        baselines = [] if self.learning.problem.whole.rated else self.learning.baselines
        return [trial for trial in dict.fromkeys([*self.usual, *baselines]) if trial != self.trial]

    def variant(self, **parts: Any) -> Trial:
        return recommending.plan_trials(parts["recommender"], None, None, self.learning.problem.whole)[0]

    def options_of(self, trial: Trial) -> dict[str, Any]:
        return {"recommender": spec_of(trial["recommender"]), "optimizer": None, "epochs": None}

    def subset_losses(self, rows: int, repeat: int) -> tuple[float, float]:
        return self.learning.subset_losses(self.trial, rows, self.seed + repeat)

    @property
    def _repeats(self) -> int:
        return 1
