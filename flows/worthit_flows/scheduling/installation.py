"""Starts the servers and the runner, and starts again any of them that ends."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from filelock import Timeout

from worthit import tracking
from worthit.errors import InputError, WorthitError
from worthit.workspace import (
    LOOPBACK,
    Workspace,
    credentials,
    keep_offline,
    require_credentials,
    url_of,
    user_cache,
)
from worthit_flows.experiment_files import ExperimentFile
from worthit_flows.runtime import addresses, describe, standing_server
from worthit_flows.runtime.addresses import Addresses
from worthit_flows.runtime.prefect_server import configured_url
from worthit_flows.runtime.ui_process import start_ui
from worthit_flows.scheduling.log import log
from worthit_flows.scheduling.overview import Overview
from worthit_flows.scheduling.runner_process import RunnerProcess

USUAL_PREFECT_PORT = 4200
_WATCH_SECONDS = 0.5
_LONGEST_PAUSE = 60
_PORT_SECONDS = 30


class _Child:
    """A child process. `start` gives a context whose value has it as `process`."""

    def __init__(self, title: str, start: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        self.title = title
        self._start = start
        self._stack = contextlib.ExitStack()
        self.current = self._stack.enter_context(start())

    def revive(self) -> None:
        if self.current.process.poll() is None:
            return
        if self.current.process.returncode:
            log(f"{self.title} ended with code {self.current.process.returncode}, and is started again.")
        self._stack.close()
        self.current = self._stack.enter_context(self._start())

    def close(self) -> None:
        self._stack.close()


@dataclass
class Installation:
    """A port of None means the usual one, or else any that is free."""

    workspace: Workspace
    experiments: list[ExperimentFile]
    host: str = LOOPBACK
    prefect_port: int | None = None
    mlflow_port: int | None = None
    mlflow_ui: bool = True
    at_once: int = 4
    _children: list[_Child] = field(default_factory=list, init=False)
    _ports_free_by: float = field(default=0, init=False)

    @contextlib.contextmanager
    def running(self) -> Iterator[Overview]:
        """Everything runs for the length of the block. The runner stops first, while the servers can record it."""
        require_credentials(self.host)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(addresses.serving_lock(self.workspace.create()).acquire(timeout=2))
            except Timeout:
                raise InputError(
                    f"The workspace {self.workspace.root} is already being served. Stop that worthit serve first."
                ) from None
            file = addresses.address_file(self.workspace)
            # The servers of an installation that was just killed need a moment to let go of their ports.
            self._ports_free_by = time.monotonic() + _PORT_SECONDS * file.exists()
            file.write_bytes(b"")
            stack.callback(file.unlink, missing_ok=True)
            mlflow_url, ui = self._start_mlflow(stack)
            prefect_url, environment = self._start_prefect(stack)
            addresses.publish(self.workspace, links := Addresses(prefect_url, mlflow_url))
            runner = self._add(stack, "The runner", lambda: self._runner(environment))
            if ui:
                ui.current.wait("/health")
            yield Overview(links, runner.current.served)

    def watch(self) -> None:
        """Never returns: it is ended by an interruption."""
        pause = _WATCH_SECONDS
        while True:
            time.sleep(pause)
            failed = False
            for part in self._children:
                try:
                    part.revive()
                except (WorthitError, OSError) as error:
                    log(describe(error))
                    failed = True
            pause = min(2 * pause, _LONGEST_PAUSE) if failed else _WATCH_SECONDS

    def _start_mlflow(self, stack: contextlib.ExitStack) -> tuple[str | None, _Child | None]:
        if (url := tracking.configured_ui()) or not self.mlflow_ui:
            return url, None
        part = self._add_server(
            stack,
            "MLflow's UI",
            lambda port: start_ui(self.workspace, port, self.host),
            self.mlflow_port,
            tracking.USUAL_UI_PORT,
        )
        return url_of(self.host, part.current.port), part

    def _start_prefect(self, stack: contextlib.ExitStack) -> tuple[str, dict[str, str]]:
        """The link to Prefect's UI, and the environment that points the runner at its server."""
        if url := configured_url():
            return addresses.configured_ui(url), dict(os.environ)
        settings = {
            # Prefect would unpack its pages into its own package, which may be read-only.
            "PREFECT_UI_STATIC_DIRECTORY": str(user_cache() / "prefect-ui"),
            # By default it plans 100 days ahead, so a yearly run would show no next time.
            "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_SCHEDULED_TIME": "P1500D",
            # After downtime it would keep the database busy, marking runs that are about to be deleted.
            "PREFECT_SERVER_SERVICES_LATE_RUNS_ENABLED": "false",
        }
        part = self._add_server(
            stack,
            "Prefect's server",
            lambda port: standing_server(self.workspace, port, settings, self.host),
            self.prefect_port,
            USUAL_PREFECT_PORT,
        )
        keep_offline(part.current.host)
        others = ("PREFECT_API_KEY", "PREFECT_API_AUTH_STRING", "PREFECT_PROFILE")
        link = url_of(self.host, part.current.port)
        return link, {name: value for name, value in os.environ.items() if name not in others} | {
            "PREFECT_API_URL": f"{part.current.url}/api",
            "PREFECT_HOME": str(self.workspace.folder("prefect")),
            "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
            **({"PREFECT_API_AUTH_STRING": secret} if (secret := credentials()) else {}),
        }

    def _add_server(
        self,
        stack: contextlib.ExitStack,
        title: str,
        start: Callable[[int], Any],
        wanted: int | None,
        usual: int,
    ) -> _Child:
        port = usual if wanted is None else wanted
        while True:
            try:
                part = self._add(stack, title, lambda: start(port))  # noqa: B023 (a restart takes the final port)
            except InputError:
                if port and time.monotonic() < self._ports_free_by:
                    time.sleep(_WATCH_SECONDS)
                elif port and wanted is None:
                    port = 0
                else:
                    raise
            else:
                port = part.current.port
                return part

    def _add(self, stack: contextlib.ExitStack, title: str, start: Callable[[], Any]) -> _Child:
        self._children.append(part := _Child(title, start))
        stack.callback(part.close)
        return part

    @contextlib.contextmanager
    def _runner(self, environment: dict[str, str]) -> Iterator[RunnerProcess]:
        runner = RunnerProcess(self.experiments, self.at_once, environment)
        try:
            runner.wait()
            yield runner
        finally:
            runner.stop()
