"""What a kind of learning supplies to the one path: its data, its fit and its metric."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from worthit.experiments.trial import is_plugin

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np

    from worthit.experiments.held_out import HeldOut
    from worthit.experiments.metric import Metric
    from worthit.experiments.promotion import Challenge
    from worthit.experiments.ranking import Entry, Ranking
    from worthit.experiments.reference import KnownRows, Reference
    from worthit.experiments.splitting import Split
    from worthit.experiments.trial import Trial, TrialContext, TrialResult
    from worthit.findings import Finding
    from worthit.storage import StoredModel


class LearningTask(ABC):
    """Loaded data, ready for trials. It is sent to workers, so it holds no open file or connection.

    With `held_out`, trials are scored by `metric` on their predictions for those rows. Without, each trial reports
    its own score among its metrics, under the metric's name.
    """

    metric: Metric
    held_out: HeldOut | None = None
    split: Split | None = None
    # The name and the content's fingerprint of each source of data.
    sources: Mapping[str, str] = {}
    # What every trial's run records besides its own options.
    parameters: Mapping[str, object] = {}
    # What there is to say of the data before any training.
    findings: Sequence[Finding] = ()
    # A file that the flow writes. A scheduled run is not skipped unless that is still as it was left.
    output: Path | None = None
    # The seconds that `model` takes for each second of the winner's trial. A budget keeps them in hand.
    refit_cost: float = 0.0
    # How many seconds past its budget a run waits for its first result.
    longest_overrun: float = math.inf

    @abstractmethod
    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        """Trains one trial on every fold, and judges how it went. One that diverges is a result, not an error."""

    def keeps_deadline(self, trial: Trial) -> bool:
        """Whether `fit` heeds its context's deadline. If not, a budget runs it in a process that can be ended."""
        return False

    def warm_up(self, trials: Sequence[Trial]) -> None:
        """Imports what `fit` needs. A new process calls it before any trial's clock starts."""
        for part in {part.name: part for trial in trials for _, part in trial.parts}.values():
            if not is_plugin(part) and hasattr(part, "warm_up"):
                part.warm_up()

    def other_inputs(self, trials: Sequence[Trial]) -> str:
        """Whatever decides the result besides the data, the options and the plugins' code."""
        return ""

    def choose(self, ranking: Ranking) -> Entry | None:
        """The trial whose model is kept."""
        return ranking.best

    def model(self, trial: Trial, result: TrialResult, context: TrialContext) -> StoredModel | None:
        """The winner's model, refitted on all the data where that is wanted. None if the task stores none."""
        return None

    def known_rows(self) -> KnownRows | None:
        """The rows that the model learned from, by which the next version's data is judged."""
        return None

    def setup(self, trial: Trial) -> str:
        """Equal for two versions that differ only in their data."""
        return str(trial.parameters)

    def challenge(self, champion: Any, reference: Reference | None, predictions: np.ndarray) -> Challenge:
        """What the champion makes of this data, beside the challenger's held-out `predictions`.

        `reference` is None for a version that was stored without one.
        """
        raise NotImplementedError
