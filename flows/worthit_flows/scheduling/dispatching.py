"""Adds to Prefect's runner what it lacks: one catch-up run, a timeout, retries after a crash, and marking the dead.

Prefect's runner starts each run's process, cancels it when asked, and reports its crash. Nothing is stored here:
all is worked out from Prefect's records, so this process can be killed at any moment.
"""

import asyncio
import contextvars
import gc
import multiprocessing
import threading
import time
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.states import Crashed, Failed, Scheduled

from worthit_flows.experiment_files.timing import spoken
from worthit_flows.runtime import describe
from worthit_flows.runtime.dead_runs import DIED, is_unmarked
from worthit_flows.runtime.failures import show_cause
from worthit_flows.scheduling import flow_runs, scheduled_run
from worthit_flows.scheduling.deployments import Deployment
from worthit_flows.scheduling.log import log

_POLL_SECONDS = 2.0
_SHORTEST_PAUSE = 0.2
_READY_SECONDS = 30
# A busy server refuses a request now and then.
_FAILURES_WORTH_TELLING = 3


class _Job(threading.Thread):
    """One run of a deployment, and what follows it. With no run, it finishes what a killed runner left."""

    def __init__(self, client: Any, deployment: Deployment, flow_run: Any, stopping: threading.Event) -> None:
        super().__init__(target=contextvars.copy_context().run, args=[self._work], daemon=True)
        self.client, self.deployment, self.flow_run, self.stopping = client, deployment, flow_run, stopping
        self.deadline = time.monotonic() + deployment.experiment.schedule.timeout
        self.ending: Any = None
        self.start()

    def interrupt(self, ending: Any) -> None:
        """Prefect's runner calls every run that it stops cancelled, so `ending` is put in that state's place."""
        self.ending, runner = self.ending or ending, self.deployment.runner
        if runner.started:
            runner.execute_in_background(runner.cancel_all)

    def _work(self) -> None:
        if self.flow_run:
            self._log(f"Started {self.flow_run.name}.")
            try:
                asyncio.run(self.deployment.runner.start(run_once=True))
            except Exception as error:
                self._log(f"Prefect's runner failed. {describe(error)}")
                self.stopping.wait(_POLL_SECONDS)
            # Each start leaves clients in reference cycles. Their certificates are large, and count as few objects.
            gc.collect()
        while True:
            try:
                return self._conclude()
            except Exception:
                # The dispatcher meets the same fault, and tells of it.
                if self.stopping.wait(_POLL_SECONDS):
                    return None

    def _conclude(self) -> None:
        """No process of ours runs this deployment now, so any run of it that has not ended is dead."""
        dead = flow_runs.in_states(self.client, [self.deployment.id], flow_runs.UNFINISHED)
        known = self.flow_run or (dead and dead[-1])
        last = (
            self._read(known.id)
            if known
            else flow_runs.latest(self.client, self.deployment.id, flow_runs.ENDED)
        )
        ids = {
            run.id for run in [*dead, last] if run and not run.state.is_scheduled() and is_unmarked(run.state)
        }
        if ids or (known and last and last.state.is_cancelled()):
            self._mark_dead(ids)
            last = last and self._read(last.id)
        if not last or not last.state.is_final():
            return
        if self.ending and not last.state.is_completed():
            last.state = self.client.set_flow_run_state(last.id, self.ending, force=True).state
            show_cause(self.client, last, self.ending.message)
        if flow_runs.deserves_retry(last):
            self._retry(last)
        if known:
            self._log(f"{last.state.name}. {last.state.message or ''}")

    def _mark_dead(self, ids: set[UUID]) -> None:
        """In a process of its own, since the hooks to tell are in the experiment's plugin files."""
        process = multiprocessing.get_context("spawn").Process(
            target=scheduled_run.mark_dead, args=(self.deployment.experiment, ids)
        )
        process.start()
        process.join()
        for run in filter(None, map(self._read, ids)):
            if is_unmarked(run.state):
                self.client.set_flow_run_state(run.id, Crashed(message=DIED), force=True)
                show_cause(self.client, run, DIED)

    def _retry(self, failed: Any) -> None:
        """A retry is a flow run of its own, so the failure stays on record and the wait survives a restart."""
        number = flow_runs.retry_number(failed) + 1
        if (pause := self.deployment.experiment.retrying.pause_before(number)) is None:
            return
        try:
            self.client.create_flow_run_from_deployment(
                self.deployment.id,
                parameters=failed.parameters,
                state=Scheduled(scheduled_time=failed.state.timestamp + timedelta(seconds=pause)),
                tags=[f"{flow_runs.RETRY_TAG}{number}"],
                idempotency_key=f"retry of {failed.id}",
            )
        except PrefectHTTPStatusError as error:
            if not error.response.is_client_error:
                raise
            self._log(f"Prefect refused a retry, with status {error.response.status_code}.")

    def _read(self, flow_run_id: UUID) -> Any:
        try:
            return self.client.read_flow_run(flow_run_id)
        except ObjectNotFound:
            return None

    def _log(self, message: str) -> None:
        log(f"{self.deployment.experiment.title}: {message}")


def dispatch(client: Any, deployments: list[Deployment], at_once: int, stopping: threading.Event) -> None:
    """Hands each run to its deployment's runner when it is due, until `stopping` is set."""
    jobs = {one.id: _Job(client, one, None, stopping) for one in deployments}
    pause, failures, ready_until = _SHORTEST_PAUSE, 0, 0.0
    while not stopping.wait(pause if jobs else None):
        for job in jobs.values():
            if job.flow_run and job.is_alive() and time.monotonic() > job.deadline:
                timeout = spoken(job.deployment.experiment.schedule.timeout)
                message = f"The run was stopped after {timeout}, which is its schedule.timeout."
                job.interrupt(Failed(name="TimedOut", message=message))
        try:
            if time.monotonic() > ready_until:
                # Prefect's UI calls a deployment ready while it is asked this. It is a write, so it is not the poll.
                client.get_scheduled_flow_runs_for_deployments(list(jobs), limit=1)
                ready_until = time.monotonic() + _READY_SECONDS
            pause, failures = max(_start_due(client, jobs, at_once), _SHORTEST_PAUSE), 0
        except Exception as error:
            pause, failures = _POLL_SECONDS, failures + 1
            if failures == _FAILURES_WORTH_TELLING:
                log(f"The schedule is held up, and will be tried again. {describe(error)}")
    while busy := [job for job in jobs.values() if job.is_alive()]:
        for job in filter(lambda job: job.flow_run, busy):
            job.interrupt(Crashed(message="The run was interrupted, since worthit serve was stopped."))
        busy[0].join(_SHORTEST_PAUSE)


def _start_due(client: Any, jobs: dict[UUID, _Job], at_once: int) -> float:
    """Returns the seconds until it should look again."""
    # Noted first: the answer could hold a run that a job takes and ends meanwhile.
    idle = {key for key, job in jobs.items() if not job.is_alive()}
    now = datetime.now(UTC)
    soon = now + timedelta(seconds=_POLL_SECONDS)
    waiting = flow_runs.upcoming(client, list(jobs), before=soon)
    due = [run for run in waiting if run.next_scheduled_start_time <= now]
    taken = {job.flow_run.id for key, job in jobs.items() if job.flow_run and key not in idle}
    routine = [run for run in due if flow_runs.is_routine(run) and run.id not in taken]
    latest = {run.deployment_id: run.id for run in routine}
    # Prefect's runner would work through every missed run.
    if missed := [run for run in routine if run.id != latest[run.deployment_id]]:
        flow_runs.delete_some(client, missed)
        return 0
    for run in due:
        if run.deployment_id in idle and len(jobs) - len(idle) < at_once:
            idle.remove(run.deployment_id)
            before = jobs[run.deployment_id]
            jobs[run.deployment_id] = _Job(client, before.deployment, run, before.stopping)
    return (
        min([soon, *(run.next_scheduled_start_time for run in waiting[len(due) :])]).timestamp() - time.time()
    )
