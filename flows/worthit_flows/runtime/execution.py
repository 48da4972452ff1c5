"""One run of a flow, from finding the servers to telling the hooks."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from worthit import registry, tracking
from worthit import workspace as workspaces
from worthit.errors import WorthitError
from worthit.hooks import RunEvent
from worthit_flows.runtime import prefect_server
from worthit_flows.runtime.dead_runs import Attempt, attempting, bury_dead_runs
from worthit_flows.runtime.failures import clear_failures, describe
from worthit_flows.runtime.progress_bars import progress
from worthit_flows.runtime.results import FlowResult
from worthit_flows.runtime.session import ACTIVE, NothingChanged, Session


@dataclass
class Execution:
    flow: str
    name: str | None
    options: Mapping[str, Any]
    call: Callable[[], FlowResult]
    skip_unchanged: bool
    adopt: bool
    session: Session | None = None
    result: FlowResult | None = None
    error: Exception | None = None
    recorded: bool = False

    def run(self) -> FlowResult:
        workspace = workspaces.current().create()
        if not _flow_run_id():
            prefect_server.start_early(workspace)
        try:
            with clear_failures(), contextlib.ExitStack() as stack:
                with progress("Starting"):
                    if self.name is not None:
                        tracking.check_name(self.name)
                    store = tracking.open_store(workspace)
                    stack.enter_context(self._connection(workspace))
                    bury_dead_runs(workspace)
                workspaces.resume_collecting()
                self._run_in_prefect(store)
        except BaseException as error:
            self._announce(error)
            raise
        self._announce(None)
        assert self.result
        return self.result

    @contextlib.contextmanager
    def _connection(self, workspace: workspaces.Workspace) -> Iterator[None]:
        """Inside another Prefect flow this one is a subflow, on that flow's server."""
        if _flow_run_id():
            yield
            return
        with prefect_server.connected(workspace):
            from prefect.context import SyncClientContext

            # One client for the whole run: each new one would load the system's certificates again.
            with SyncClientContext():
                yield

    def _run_in_prefect(self, store: "tracking.Store") -> None:
        outer = _flow_run_id()
        with attempting(store.workspace, self.flow, self.name, outer if self.adopt else None) as attempt:
            if self.adopt:
                try:
                    self._record(store, attempt)
                finally:
                    attempt.closed = self.recorded
                return
            try:
                self._start_flow_run(store, attempt)
                if self.session and not outer:
                    prefect_server.settle(self.session.flow_run_id, self.session.tasks_started)
            except Exception as error:
                raise WorthitError(f"Prefect's server failed during the run: {describe(error)}") from None
            attempt.closed = self.recorded
            if self.error:
                raise self.error
            if self.result is None:
                raise WorthitError("Prefect did not let the flow run.")

    def _start_flow_run(self, store: "tracking.Store", attempt: Attempt) -> None:
        import prefect
        from prefect.context import TagsContext
        from prefect.states import Completed, Failed

        def body(options: Mapping[str, Any]) -> Any:
            # Tasks would inherit the tag, and ask the server for a concurrency slot each.
            with TagsContext(current_tags=set()):
                try:
                    return Completed(message=self._record(store, attempt).summary())
                except Exception as error:
                    # Prefect would store a raised exception as a pickle.
                    self.error = error
                    return Failed(message=describe(error))

        run_name = f"{self.name or self.flow}-{attempt.id[:6]}"
        prefect_flow = prefect.Flow(
            body,
            name=self.flow,
            version=version("worthit"),
            flow_run_name=lambda: run_name,
            validate_parameters=False,
            persist_result=False,
        )
        with prefect.tags(attempt.tag):
            prefect_flow(self.options, return_state=True)

    def _record(self, store: "tracking.Store", attempt: Attempt) -> FlowResult:
        with clear_failures():
            session = self.session = self._open_session(store, attempt)
        token = ACTIVE.set(session)
        try:
            with clear_failures():
                session.run.log(params=self.options)
                try:
                    self.result = self.call()
                except NothingChanged as stop:
                    self.result = stop.result
                session.complete(self.result)
            self.recorded = True
            return self.result
        except BaseException as error:
            # If MLflow itself is what failed, the next command ends the run.
            with contextlib.suppress(Exception):
                session.run.log(
                    tags={"worthit.error": describe(error), **tracking.finding_tags(session.findings)}
                )
                tracking.end_with_children(
                    session.run, "FAILED" if isinstance(error, Exception) else "KILLED"
                )
                self.recorded = True
            raise
        finally:
            ACTIVE.reset(token)

    def _open_session(self, store: "tracking.Store", attempt: Attempt) -> Session:
        flow_run_id = _flow_run_id() or ""
        tags = {
            "worthit.flow": self.flow,
            "worthit.attempt": attempt.id,
            tracking.WORKSPACE_TAG: store.workspace.identity(),
            "worthit.release": version("worthit"),
            "mlflow.source.name": f"worthit {self.flow}",
            "mlflow.source.type": "LOCAL",
            "prefect.flow_run_id": flow_run_id,
            **({"worthit.name": self.name} if self.name else {}),
        }
        experiment_id = store.experiment_id(self.name or self.flow)
        run = tracking.Run.start(store, experiment_id, f"{self.flow}-{attempt.id[:6]}", tags)
        return Session(
            self.flow, self.name, self.options, store.workspace, run, flow_run_id, self.skip_unchanged
        )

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


def _flow_run_id() -> str | None:
    if "prefect" not in sys.modules:
        return None
    from prefect.context import FlowRunContext

    context = FlowRunContext.get()
    return str(context.flow_run.id) if context and context.flow_run else None
