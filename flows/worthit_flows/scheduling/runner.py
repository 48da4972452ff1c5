"""Starts the runs that Prefect has scheduled, one at a time for each experiment.

Prefect's own runner would import everything anew for each run, start every missed run at once, and after a kill
leave a concurrency slot taken. This one holds no slot and stores nothing: it works from Prefect's records alone,
so it can be killed at any moment.
"""

import contextlib
import contextvars
import functools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.states import Cancelled, Crashed, Failed, Pending, Scheduled

from worthit_flows.experiment_files import Experiment
from worthit_flows.experiment_files.timing import spoken
from worthit_flows.runtime.dead_runs import DIED
from worthit_flows.scheduling import flow_runs, scheduled_run
from worthit_flows.scheduling.forks import Fork
from worthit_flows.scheduling.log import log

POLL_SECONDS = 2.0
_CLEARING_SECONDS = 0.5
_READY_SECONDS = 30


@dataclass
class Lane:
    """One deployment. It is `settled` when its last run has been ended in Prefect, and retried if need be.

    `ending` is the state to give a run that the runner itself has stopped.
    """

    id: UUID
    experiment: Experiment
    fork: Fork | None = None
    flow_run_id: UUID | None = None
    ending: Any = None
    cleared_up: bool = False
    settled: bool = False
    last_start: datetime | None = None

    def covers(self, run: Any) -> bool:
        """Whether a waiting run is needless, because another started after it came due. So a backlog gives one run."""
        is_older = self.last_start and run.next_scheduled_start_time <= self.last_start
        return bool(is_older and run.state.is_scheduled() and flow_runs.is_routine(run))

    def log(self, message: str) -> None:
        log(f"{self.experiment.title}: {message}")


class Runner:
    def __init__(
        self, client: Any, deployed: dict[UUID, Experiment], at_once: int, is_outdated: Callable[[], bool]
    ) -> None:
        self.client = client
        self.lanes = [Lane(*pair) for pair in deployed.items()]
        self.at_once = at_once
        self.outdated = False
        self._is_outdated = is_outdated
        self._ready_until = 0.0
        self._lifeline = os.pipe()
        # Runs get Prefect's settings as they are now, which would take a quarter of a short run to build again.
        self._context = contextvars.copy_context()

    def _fork(self, function: Callable[..., None], *arguments: Any) -> Fork:
        return Fork(functools.partial(self._context.run, function, *arguments), self._lifeline)

    def busy(self) -> list[Fork]:
        """The processes that are still at work."""
        for lane in self.lanes:
            if lane.fork and lane.fork.has_ended():
                lane.fork = None
        return [lane.fork for lane in self.lanes if lane.fork]

    def step(self) -> float:
        """Does whatever is due, and returns the seconds until it should look again."""
        if self.busy():
            self._stop_unwanted()
        for lane in self.lanes:
            if not lane.fork and not lane.settled:
                self._settle(lane)
        if not self.lanes:
            return POLL_SECONDS
        self._show_ready()
        return self._start_due()

    def _show_ready(self) -> None:
        """Prefect's UI calls a deployment ready while it is asked this. Each time is a write, so it is not the poll."""
        if time.monotonic() > self._ready_until:
            self.client.get_scheduled_flow_runs_for_deployments([lane.id for lane in self.lanes], limit=1)
            self._ready_until = time.monotonic() + _READY_SECONDS

    def _start_due(self) -> float:
        now = datetime.now(UTC)
        soon = now + timedelta(seconds=POLL_SECONDS)
        lanes = {lane.id: lane for lane in self.lanes}
        waiting = flow_runs.upcoming(self.client, list(lanes), before=soon)
        due = [run for run in waiting if run.next_scheduled_start_time <= now]
        latest = {run.deployment_id: run.id for run in due if flow_runs.is_routine(run)}
        for run in due:
            lane = lanes[run.deployment_id]
            is_wanted = not flow_runs.is_routine(run) or (run.id == latest[lane.id] and not lane.covers(run))
            if is_wanted and lane.settled and sum(bool(one.fork) for one in self.lanes) < self.at_once:
                self.outdated = self.outdated or self._is_outdated()
                if not self.outdated:
                    self._start(lane, run)
        # Last, so that a server too busy to delete them holds up no run.
        if missed := [run for run in due if lanes[run.deployment_id].covers(run)]:
            with contextlib.suppress(PrefectHTTPStatusError):
                flow_runs.delete_some(self.client, missed)
                return _CLEARING_SECONDS
        later = [run.next_scheduled_start_time for run in waiting[len(due) :]]
        return min([soon, *later]).timestamp() - time.time()

    def _start(self, lane: Lane, run: Any) -> None:
        # Set first: Prefect may take the request, and its answer get lost.
        lane.settled = lane.cleared_up = False
        claim = self.client.set_flow_run_state(run.id, Pending())
        if claim.status == SetStateStatus.ACCEPT:
            run.state, lane.flow_run_id, lane.last_start = claim.state, run.id, datetime.now(UTC)
            lane.fork = self._fork(scheduled_run.execute, lane.experiment, run)
            lane.log(f"Started {run.name}, in process {lane.fork.pid}.")

    def _stop_unwanted(self) -> None:
        """Interrupts runs that were cancelled in Prefect, or are past their timeout."""
        busy = [lane.id for lane in self.lanes if lane.fork]
        cancelled = {run.id for run in flow_runs.in_states(self.client, busy, ["CANCELLING"])}
        for lane in self.lanes:
            if not lane.fork or lane.ending:
                continue
            timeout = lane.experiment.schedule.timeout
            if lane.flow_run_id in cancelled and not lane.cleared_up:
                lane.ending = Cancelled(message="The run was cancelled.")
            elif time.monotonic() - lane.fork.started > timeout:
                message = f"The run was stopped after {spoken(timeout)}, which is its schedule.timeout."
                lane.ending = Failed(name="TimedOut", message=message)
            if lane.ending:
                lane.fork.stop()

    def _settle(self, lane: Lane) -> None:
        """No process of ours runs this deployment now, so any run of it that has not ended is dead."""
        dead = flow_runs.in_states(self.client, [lane.id], flow_runs.UNFINISHED)
        if dead and not lane.cleared_up:
            lane.cleared_up = True
            lane.flow_run_id = lane.flow_run_id or dead[-1].id
            lane.fork = self._fork(scheduled_run.clear_up, lane.experiment, dead)
            return
        for run in dead:
            self.client.set_flow_run_state(run.id, Crashed(message=DIED), force=True)
        last = self._last_run(lane)
        if last and flow_runs.deserves_retry(last):
            self._retry(lane, last)
        lane.flow_run_id, lane.ending, lane.settled = None, None, True

    def _last_run(self, lane: Lane) -> Any:
        """The run that has just ended; when the runner starts, the last on record."""
        if lane.flow_run_id is None:
            return flow_runs.latest(self.client, lane.id, flow_runs.ENDED)
        try:
            last = self.client.read_flow_run(lane.flow_run_id)
        except ObjectNotFound:
            return None
        if lane.ending and not last.state.is_completed():
            last.state = self.client.set_flow_run_state(last.id, lane.ending, force=True).state
        lane.log(f"{last.state.name}. {last.state.message or ''}")
        return last

    def _retry(self, lane: Lane, failed: Any) -> None:
        """A retry is a flow run of its own, so the failure stays on record and the wait survives a restart."""
        number = flow_runs.retry_number(failed) + 1
        if (pause := lane.experiment.pause_before(number)) is None:
            return
        try:
            self.client.create_flow_run_from_deployment(
                lane.id,
                parameters=failed.parameters,
                state=Scheduled(scheduled_time=failed.state.timestamp + timedelta(seconds=pause)),
                tags=[f"{flow_runs.RETRY_TAG}{number}"],
                idempotency_key=f"retry of {failed.id}",
            )
        except PrefectHTTPStatusError as error:
            if not error.response.is_client_error:
                raise
            # As when its deployment was deleted. Asking again would hold up the other experiments.
            lane.log(f"Prefect refused a retry, with status {error.response.status_code}.")
