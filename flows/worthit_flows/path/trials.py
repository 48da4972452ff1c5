"""Runs trials as Prefect tasks, and records each in MLflow while it runs and when it ends."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from worthit import experiments, tracking
from worthit.reporting import COLOURS
from worthit_flows.runtime import cluster_for_trials, current, map_trials, progress, task

if TYPE_CHECKING:
    from worthit.experiments import Budget, Entry, Job, LearningTask, Outcome, SweepFolder, Trial, TrialResult
    from worthit.training import History

# Not set on a cluster's worker, whose curves reach MLflow when its trial ends.
_running: ContextVar[TrialRunner | None] = ContextVar("worthit_trials", default=None)


class TrialRunner:
    """Call `run` with one batch of trials after another; `ranking` holds them all.

    `on_outcome` hears of each seed's outcome. Unless `is_recorded`, the trials get no runs of their own in MLflow.
    Without a `folder`, nothing is kept for resuming.
    """

    def __init__(
        self,
        learning: LearningTask,
        folder: SweepFolder | None,
        seeds: Sequence[int],
        executor: Any,
        budget: Budget | None = None,
        *,
        search: Any = None,
        timeout: float = math.inf,
        is_recorded: bool = True,
        on_outcome: Callable[[Trial, int, Outcome], None] = lambda trial, seed, outcome: None,
    ) -> None:
        self.learning, self.folder, self.seeds, self.executor = learning, folder, seeds, executor
        self.budget = budget or experiments.Budget()
        self.is_recorded = is_recorded
        self._on_outcome = on_outcome
        self.agenda = experiments.Agenda(
            learning, seeds, self.budget, search, timeout, folder, self._record_seed, self._record_entry
        )
        self.ranking = self.agenda.ranking
        self.live = tracking.LiveCurves()
        self._logs: dict[tuple[Trial, int | None], tracking.TrialLog] = {}

    def run(self, trials: Sequence[Trial], *, as_baselines: bool = False) -> None:
        is_search, owner = any(map(experiments.is_searched, trials)), self.agenda.id
        count = None if is_search else len(trials) * len(self.seeds)
        cluster = cluster_for_trials(count)

        def warm_up(needs_process: bool) -> None:
            call = functools.partial(_warm_up, owner, self.learning if needs_process else None, trials)
            cluster.map(call, cluster.client.nthreads()) if cluster else call()

        with contextlib.ExitStack() as stack:
            stack.callback(_running.reset, _running.set(self))
            stack.enter_context(self.live)
            stack.callback(experiments.end_processes, owner)
            if cluster:
                stack.callback(cluster.client.run, experiments.end_processes, owner, on_error="ignore")
            jobs = self.agenda.baseline_jobs(trials) if as_baselines else self.agenda.jobs(trials, warm_up)
            shared = (self.learning, self.folder, self.executor, owner)
            for job, outcome in map_trials(run_trial, jobs, *shared, count=count, label=self._label_of):
                self.agenda.add(job, outcome)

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
            name = trial.name if seed is None else f"{trial.name}, seed {seed}"
            self._logs[trial, seed] = tracking.TrialLog(parent, name, params, tags)
        return self._logs[trial, seed]

    def _label_of(self, job: Job) -> str:
        return job.trial.name + (f", seed {job.seed}" if len(self.seeds) > 1 else "")

    def _record_seed(self, trial: Trial, seed: int, outcome: Outcome) -> None:
        self._on_outcome(trial, seed, outcome)
        if len(self.seeds) > 1 and self.is_recorded:
            alone = experiments.Ranking(self.learning.metric, self.learning.held_out)
            self._finish(alone.add(trial, [outcome]), seed)

    def _record_entry(self, entry: Entry) -> None:
        if self.is_recorded:
            self._finish(entry, self.seeds[0] if len(self.seeds) == 1 else None)

    def _finish(self, entry: Entry, seed: int | None) -> None:
        """Without a seed, it is the row of all the seeds: the first one's own curves would hide their means."""
        log = self.log(entry.trial, seed)
        folder = self.folder.folder(entry.trial, seed) if self.folder and seed is not None else None
        artifacts = folder and folder / experiments.ARTIFACTS
        if entry.result:
            log.finish(
                replace(entry.result, curves={}) if seed is None else entry.result, artifacts=artifacts
            )
        elif entry.error:
            log.fail(entry.error, experiments.cause_of(entry), artifacts)
        entry.run_id = log.run().id


@task
def run_trial(
    job: Job, learning: LearningTask, folder: SweepFolder | None, executor: Any, owner: str
) -> TrialResult:
    """Trains one trial on every fold, and judges how it went."""
    runner = _running.get()
    log = runner.log(job.trial, job.seed) if runner and runner.is_recorded else None
    with progress(job.trial.name, 1) as bar:

        def on_progress(fraction: float, history: History | None) -> None:
            bar.update(fraction)
            if log and history:
                log.history = history

        context = experiments.TrialContext(
            job.seed, executor, folder.folder(job.trial, job.seed) if folder else None, on_progress
        )
        with runner.live.watching(log, context.curves) if runner and log else contextlib.nullcontext():
            return experiments.run_anywhere(owner, learning, job, context)


def _warm_up(
    owner: str, learning: LearningTask | None, trials: Sequence[Trial], worker: object = None
) -> None:
    """What is start-up, and so does not count against a budget."""
    importlib.import_module("prefect.task_engine")
    if learning:
        experiments.start_process(owner, learning, trials)
