"""The process that holds Prefect's runners. `RunnerProcess` is the parent's side, and `main` the child's."""

import contextlib
import dataclasses
import gc
import os
import subprocess
import threading
from collections.abc import Mapping
from typing import BinaryIO

import msgspec

from worthit import workspace as workspaces
from worthit.errors import InputError, WorthitError
from worthit_flows.experiment_files import ExperimentFile
from worthit_flows.runtime import connected, describe
from worthit_flows.runtime.logs import SILENT_CONSOLE
from worthit_flows.scheduling.overview import DeploymentStatus, describe_deployments

# Prefect's runner gives a run 30 seconds to end. Recording that then takes a new process, which is slow on Windows.
_STOP_SECONDS = 90


@dataclasses.dataclass
class _Orders:
    experiments: list[ExperimentFile]
    at_once: int


@dataclasses.dataclass
class _Answer:
    served: list[DeploymentStatus] = dataclasses.field(default_factory=list)
    error: str | None = None
    is_bad_input: bool = False


class RunnerProcess:
    """Its first line of input holds its orders, and a second tells it to stop. It dies with its parent."""

    def __init__(
        self, experiments: list[ExperimentFile], at_once: int, environment: Mapping[str, str]
    ) -> None:
        self.served: list[DeploymentStatus] = []
        # Each run reads its options from the file.
        self._orders = _Orders([dataclasses.replace(one, options={}) for one in experiments], at_once)
        self.process = workspaces.start_child(__name__, env={**SILENT_CONSOLE, **environment})

    def wait(self) -> None:
        """Returns when the deployments are in place."""
        assert self.process.stdout
        self._send(msgspec.json.encode(self._orders, enc_hook=str))
        if not (line := self.process.stdout.readline()):
            raise WorthitError("The runner ended while it was starting.")
        answer = msgspec.json.decode(line, type=_Answer)
        if answer.error:
            raise (InputError if answer.is_bad_input else WorthitError)(answer.error)
        self.served = answer.served

    def stop(self) -> None:
        """Interrupts the runs that are going, and lets them record that."""
        self._send(b"")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        self.process.kill()
        self.process.communicate()

    def _send(self, line: bytes) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()


def main() -> None:
    from_parent, answers = workspaces.parent_pipes()
    if not (line := from_parent.readline().strip()):
        return
    orders = msgspec.json.decode(line, type=_Orders, dec_hook=lambda kind, value: kind(value))
    try:
        _serve(orders, from_parent, answers)
    except Exception as error:
        if answers.closed:
            raise
        _answer(answers, _Answer(error=describe(error), is_bad_input=isinstance(error, InputError)))


def _serve(orders: _Orders, from_parent: BinaryIO, answers: BinaryIO) -> None:
    workspace, stopping = workspaces.current(), threading.Event()

    def follow_parent() -> None:
        from_parent.readline()
        stopping.set()
        from_parent.read()
        os._exit(1)

    with connected(workspace):
        from prefect import get_client

        from worthit_flows.scheduling.deployments import deploy
        from worthit_flows.scheduling.dispatching import dispatch

        threading.Thread(target=follow_parent, daemon=True).start()
        with get_client(sync_client=True) as client:
            deployments = deploy(client, workspace, orders.experiments)
            _answer(answers, _Answer(describe_deployments(client, workspace)))
            dispatch(client, deployments, orders.at_once, stopping)


def _answer(answers: BinaryIO, answer: _Answer) -> None:
    with contextlib.suppress(OSError), answers:
        answers.write(msgspec.json.encode(answer) + b"\n")


if __name__ == "__mp_main__":
    # A run's process imports this module first, and the collector would take a third of the time of its imports.
    gc.set_threshold(100_000)
elif __name__ == "__main__":
    main()
    # Taking the interpreter apart would cost a second.
    os._exit(0)
