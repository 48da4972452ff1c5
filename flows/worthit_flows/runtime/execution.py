"""One run of a flow, from finding the servers to telling the hooks."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any

from worthit import registry, tracking
from worthit import workspace as workspaces
from worthit.errors import WorthitError
from worthit.findings import Finding
from worthit.hooks import RunEvent
from worthit_flows.runtime import prefect_server, run_page
from worthit_flows.runtime.dead_runs import Attempt, attempting, mark_dead_runs
from worthit_flows.runtime.failures import clear_failures, describe, final_state
from worthit_flows.runtime.invocation import Invocation
from worthit_flows.runtime.logs import quiet_console
from worthit_flows.runtime.progress_bars import progress
from worthit_flows.runtime.results import FlowResult
from worthit_flows.runtime.session import ACTIVE, NothingChanged, Session


@dataclass
class Execution:
    """Within `prepared`, Prefect's engine calls `record`: once, or again for each of Prefect's own retries."""

    flow: str
    name: str | None
    skip_unchanged: bool = False
    session: Session | None = None
    result: FlowResult | None = None
    error: BaseException | None = None
    attempt: Attempt = field(init=False)
    _store: "tracking.Store" = field(init=False)
    _is_ended: bool = field(default=True, init=False)

    @contextlib.contextmanager
    def prepared(self, inside: bool) -> Iterator[None]:
        """With `inside`, the run is the Prefect flow run that is already going. Otherwise the block makes one."""
        workspace, outer = workspaces.current().create(), prefect_server.flow_run_id()
        if not outer:
            prefect_server.start_early(workspace)
        try:
            with clear_failures(), contextlib.ExitStack() as stack:
                with progress("Starting"):
                    if self.name is not None:
                        tracking.check_name(self.name)
                    self._store = tracking.open_store(workspace)
                    # Every flow needs the plugins, and Prefect's server may still be starting.
                    registry.available()
                    # Inside another Prefect flow this one is a subflow, on that flow's server and console.
                    if not outer:
                        stack.enter_context(quiet_console())
                        stack.enter_context(prefect_server.connected(workspace))
                        stack.enter_context(prefect_server.one_client())
                    mark_dead_runs(workspace)
                workspaces.resume_collecting()
                self.attempt = stack.enter_context(
                    attempting(workspace, self.flow, self.name, outer if inside else None)
                )
                try:
                    yield
                except BaseException:
                    # A flow run of our own may have been left unfinished.
                    self.attempt.closed = inside and self._is_ended
                    raise
                self.attempt.closed = self._is_ended
        except BaseException as error:
            self._announce(error)
            raise
        self._announce(self.error)

    def record(self, options: Mapping[str, Any], call: partial[FlowResult]) -> FlowResult:
        """Calls the flow's function within an MLflow run, and shows the outcome in Prefect."""
        self.session = self.result = self.error = None
        try:
            with clear_failures(), contextlib.ExitStack() as stack:
                session = self.session = self._open_session(Invocation.of(self.flow, call.func, options))
                stack.callback(ACTIVE.reset, ACTIVE.set(session))
                run_page.show_start(session)
                session.run.log(params=options)
                if not self._store.is_local:
                    # A missing client or key for the artifacts' storage must show before the training.
                    self._store.client.list_artifacts(session.run.id)
                try:
                    result = call()
                except NothingChanged as stop:
                    result = stop.result
                session.complete(result)
                self.result, self._is_ended = result, True
        except BaseException as error:
            self.error = error
            self._record_failure(error)
            raise
        # A model may be champion by now, so nothing more can fail the run.
        with contextlib.suppress(Exception):
            run_page.show_result(session, result)
        return result

    def lost_prefect(self, error: Exception) -> Any:
        """A run that was complete by then stands. The next command ends its flow run."""
        message = f"Prefect's server failed during the run: {describe(error)}"
        if not self.result:
            raise WorthitError(message) from None
        self._is_ended = False
        self.result.findings.append(
            Finding("prefect-record-incomplete", message, "MLflow has the whole record.")
        )
        return final_state(self.outcome)

    def wait_for_prefect(self) -> None:
        if not prefect_server.flow_run_id():
            session = self.session
            prefect_server.flush(
                session.flow_run_id if session else None, session.tasks_started if session else 0
            )

    def outcome(self) -> FlowResult:
        if self.error:
            raise self.error
        assert self.result
        return self.result

    def _open_session(self, invocation: Invocation) -> Session:
        store, flow_run_id = self._store, prefect_server.flow_run_id() or ""
        tags = {
            "worthit.flow": self.flow,
            "worthit.attempt": self.attempt.id,
            "worthit.release": version("worthit"),
            tracking.WORKSPACE_TAG: store.workspace.identity(),
            "mlflow.source.name": f"worthit {self.flow}",
            "mlflow.source.type": "LOCAL",
            "prefect.flow_run_id": flow_run_id,
            **({"worthit.name": self.name} if self.name else {}),
        }
        experiment_id = store.experiment_id(self.name or self.flow)
        self._is_ended = False
        changed = partial(tracking.changed_options, store, experiment_id, self.flow)
        name = f"{invocation.run_name(changed, with_flow=bool(self.name))} ({self.attempt.id[:6]})"
        run = tracking.Run.start(store, experiment_id, name, tags)
        return Session(
            self.flow, self.name, invocation, store.workspace, run, flow_run_id, self.skip_unchanged
        )

    def _record_failure(self, error: BaseException) -> None:
        with contextlib.suppress(Exception):
            run_page.show_failure(self.session, error)
        if not (session := self.session):
            return
        # If MLflow itself is what failed, the next command ends the run.
        with contextlib.suppress(Exception), tracking.failing_fast():
            session.run.log(
                tags={"worthit.error": describe(error), **tracking.finding_tags(session.findings)}
            )
            tracking.end_with_children(session.run, "FAILED" if isinstance(error, Exception) else "KILLED")
            self._is_ended = True

    def _announce(self, error: BaseException | None) -> None:
        session = self.session
        registry.announce(
            RunEvent(
                flow=self.flow,
                status="failed" if error else "completed",
                name=self.name,
                flow_run_id=session.flow_run_id if session else None,
                run_id=session.run.id if session else None,
                error=describe(error) if error else None,
                promotion_refused=bool(
                    session and session.registration and not session.registration.promoted
                ),
                findings=tuple(session.findings) if session else (),
            )
        )
