"""Runs trials as Prefect tasks: it resumes those that an interrupted run finished, and records each as it ends."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from worthit import experiments, tracking
from worthit.findings import Finding
from worthit.reporting import COLOURS
from worthit_flows.runtime import current, map_trials, progress, task

if TYPE_CHECKING:
    from worthit.experiments import Budget, Entry, LearningTask, SweepFolder, Trial, TrialResult
    from worthit.training import History

# Not set on a cluster's worker, whose curves reach MLflow when its trial ends.
_running: ContextVar[TrialRunner | None] = ContextVar("worthit_trials", default=None)


class TrialRunner:
    """Call `run` with one batch of trials after another; `ranking` holds them all."""

    def __init__(
        self, learning: LearningTask, folder: SweepFolder, seeds: Sequence[int], executor: Any, budget: Budget
    ) -> None:
        self.budget = budget
        self.learning, self.folder, self.seeds, self.executor = learning, folder, seeds, executor
        self.ranking = experiments.Ranking(learning.metric, learning.held_out)
        self.resumed = 0
        self._logs: dict[tuple[Trial, int | None], tracking.TrialLog] = {}
        self._outcomes: dict[Trial, dict[int, TrialResult | Exception]] = {}

    def run(self, trials: Sequence[Trial]) -> None:
        missing = []
        for trial in trials:
            kept = {seed: self.folder.finished(trial, seed) for seed in self.seeds}
            self.resumed += all(kept.values())
            for seed, result in kept.items():
                if result:
                    self._add(trial, seed, result)
                else:
                    missing.append((trial, seed))
        token = _running.set(self)
        try:
            deadline = self.budget.started + self.budget.seconds / (1 + self.learning.refit_cost)
            shared = self.learning, self.folder, self.executor, deadline
            for (trial, seed), outcome in map_trials(run_trial, missing, *shared, label=self._label):
                if not isinstance(outcome, Exception):
                    self.folder.keep(trial, seed, outcome)
                self._add(trial, seed, outcome)
        finally:
            _running.reset(token)

    @property
    def findings(self) -> list[Finding]:
        count = len(self.ranking.added)
        message = f"{self.resumed:,} of {count:,} trials were taken from an interrupted run of this sweep."
        return [Finding("resumed", message, evidence={"trials": self.resumed})] if self.resumed else []

    def log(self, trial: Trial, seed: int | None = None) -> tracking.TrialLog:
        """The trial's run in MLflow. With several seeds, each has a run of its own beneath that."""
        seed = seed if len(self.seeds) > 1 else None
        if (trial, seed) not in self._logs:
            session = current()
            tags = {
                **tracking.plugin_tags(trial.plugins),
                "worthit.data": " ".join(self.learning.sources.values()),
                "prefect.flow_run_id": session.flow_run_id,
                # MLflow would pick colours by chance, and often gives two of a few curves the same.
                "mlflow.runColor": COLOURS[len(self._logs) % len(COLOURS)],
            }
            params = {
                "seed": self.seeds if seed is None else seed,
                **self.learning.parameters,
                **trial.parameters,
            }
            parent = session.run if seed is None else self.log(trial)
            name = trial.name if seed is None else self._label((trial, seed))
            self._logs[trial, seed] = tracking.TrialLog(parent, name, params, tags)
        return self._logs[trial, seed]

    def _label(self, item: tuple[Trial, int]) -> str:
        return item[0].name + (f", seed {item[1]}" if len(self.seeds) > 1 else "")

    def _add(self, trial: Trial, seed: int, outcome: TrialResult | Exception) -> None:
        outcomes = self._outcomes.setdefault(trial, {})
        outcomes[seed] = outcome
        if len(self.seeds) > 1:
            alone = experiments.Ranking(self.learning.metric, self.learning.held_out)
            _finish(self.log(trial, seed), alone.add(trial, [outcome]))
        if len(outcomes) == len(self.seeds):
            entry = self.ranking.add(trial, [outcomes.pop(seed) for seed in self.seeds])
            _finish(self.log(trial), entry)


@task
def run_trial(
    item: tuple[Trial, int], learning: LearningTask, folder: SweepFolder, executor: Any, deadline: float
) -> TrialResult:
    """Trains one trial on every fold, and judges how it went."""
    (trial, seed), runner = item, _running.get()
    log = runner.log(trial, seed) if runner else None
    if log:
        log.start()
    with progress(trial.name, 1) as bar:

        def on_progress(fraction: float, history: History | None) -> None:
            bar.update(fraction)
            if log and history:
                log.live(history)

        return learning.fit(
            trial, experiments.TrialContext(seed, executor, folder.folder(trial, seed), on_progress, deadline)
        )


def _finish(log: tracking.TrialLog, entry: Entry) -> None:
    if entry.result:
        log.finish(entry.result)
    elif entry.error:
        log.fail(entry.error, experiments.cause_of(entry))
    entry.run_id = log.run().id
