"""Runs one trial under one seed, and stops it if it is weak or its time is up."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from worthit.errors import WorthitError
from worthit.experiments.trial import Stop, Trial, TrialContext, TrialResult

if TYPE_CHECKING:
    from worthit.experiments.task import LearningTask
    from worthit.training import History


@dataclass(frozen=True)
class Job:
    """A trial is asked to stop at its `deadline`. Its process is ended at `cutoff`, or after `timeout` seconds.

    `bars` has, for some counts of reported losses, the loss above which the trial is stopped.
    """

    trial: Trial
    seed: int
    deadline: float = math.inf
    cutoff: float = math.inf
    timeout: float = math.inf
    bars: Mapping[int, float] = field(default_factory=dict, compare=False)

    @property
    def needs_process(self) -> bool:
        return min(self.cutoff, self.timeout) < math.inf


def run_job(learning: LearningTask, job: Job, context: TrialContext) -> TrialResult:
    """In this process, so `cutoff` and `timeout` go unheeded."""
    started = time.perf_counter()
    losses: list[float] = []
    latest: History | None = None

    def report(step: int, loss: float) -> None:
        losses.append(float(loss))
        if len(losses) in job.bars and not loss <= job.bars[len(losses)]:
            raise Stop(f"Stopped early, since it trailed the other trials at fold or step {step:,}.")

    def on_progress(fraction: float, history: History | None) -> None:
        nonlocal latest
        latest = history or latest
        context.on_progress(fraction, history)

    own = replace(context, seed=job.seed, deadline=job.deadline, report=report, on_progress=on_progress)
    try:
        result = learning.fit(job.trial, own)
    except Stop as stop:
        result = TrialResult.stopped_for(str(stop), time.perf_counter() - started, latest, context.curves)
    except SystemExit as error:
        # A command turns SIGTERM into this code, to stop the whole run.
        if error.code == 128 + signal.SIGTERM:
            raise
        raise WorthitError(f"The trial called sys.exit({error.code!r}).") from error
    return replace(result, losses=losses, elapsed=time.perf_counter() - started)
