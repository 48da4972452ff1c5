"""The process that holds the runner. `RunnerProcess` is the parent's side, and `main` the child's.

It loads no plugin, opens no database and starts no thread, so that each run can be a fork of it.
"""

import contextlib
import dataclasses
import gc
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, BinaryIO

import msgspec

from worthit import workspace as workspaces
from worthit.errors import InputError, WorthitError
from worthit_flows.experiment_files import Experiment
from worthit_flows.runtime import connected, describe
from worthit_flows.scheduling.forks import GRACE_SECONDS
from worthit_flows.scheduling.log import log
from worthit_flows.scheduling.overview import Served, describe_deployments

if TYPE_CHECKING:
    from worthit_flows.scheduling.runner import Runner

# A busy server refuses a request now and then.
_FAILURES_WORTH_TELLING = 3
# Each wait is twice the last, so these come to four minutes.
_DEPLOYING_RETRIES = 7


@dataclasses.dataclass
class _Orders:
    experiments: list[Experiment]
    at_once: int


@dataclasses.dataclass
class _Answer:
    served: list[Served] = dataclasses.field(default_factory=list)
    error: str | None = None
    is_bad_input: bool = False


class RunnerProcess:
    """It ends when its standard input closes, which its parent's death does too."""

    def __init__(self, experiments: list[Experiment], at_once: int, environment: Mapping[str, str]) -> None:
        self.served: list[Served] = []
        # Each run reads its options from the file.
        self._orders = _Orders([dataclasses.replace(one, options={}) for one in experiments], at_once)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def wait(self) -> None:
        """Returns when the deployments are in place."""
        assert self.process.stdin
        assert self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(msgspec.json.encode(self._orders, enc_hook=str) + b"\n")
            self.process.stdin.flush()
        if not (line := self.process.stdout.readline()):
            raise WorthitError("The runner ended while it was starting.")
        answer = msgspec.json.decode(line, type=_Answer)
        if answer.error:
            raise (InputError if answer.is_bad_input else WorthitError)(answer.error)
        self.served = answer.served

    def stop(self) -> None:
        """Interrupts the runs that are going, and lets them record that."""
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(GRACE_SECONDS + 10)
        self.process.kill()
        self.process.communicate()


def main() -> None:
    gc.disable()
    with os.fdopen(os.dup(1), "wb") as answers:
        # Whatever a run prints goes to the log.
        os.dup2(2, 1)
        if not (line := sys.stdin.buffer.readline()):
            return
        orders = msgspec.json.decode(line, type=_Orders, dec_hook=lambda kind, value: kind(value))
        try:
            _serve(orders, answers)
        except Exception as error:
            if answers.closed:
                raise
            _send(answers, _Answer(error=describe(error), is_bad_input=isinstance(error, InputError)))


def _serve(orders: _Orders, answers: BinaryIO) -> None:
    workspace = workspaces.current()
    with connected(workspace):
        from prefect import get_client, settings

        from worthit_flows.scheduling.deployments import deploy
        from worthit_flows.scheduling.preloading import Preloaded
        from worthit_flows.scheduling.runner import Runner

        with get_client(sync_client=True) as client:
            with settings.temporary_settings({settings.PREFECT_CLIENT_MAX_RETRIES: _DEPLOYING_RETRIES}):
                deployed = deploy(client, workspace, orders.experiments)
            answer = _Answer(describe_deployments(client, workspace))
            runner = Runner(client, deployed, orders.at_once, Preloaded().is_outdated)
            _send(answers, answer)
            # The next poll is the retry, and the loop stays free to notice a signal.
            with settings.temporary_settings({settings.PREFECT_CLIENT_MAX_RETRIES: 0}):
                _loop(runner)


def _send(answers: BinaryIO, answer: _Answer) -> None:
    with contextlib.suppress(BrokenPipeError), answers:
        answers.write(msgspec.json.encode(answer) + b"\n")


def _loop(runner: "Runner") -> None:
    from worthit_flows.scheduling.runner import POLL_SECONDS

    stopping, failures = threading.Event(), 0
    signals, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    def sleep(seconds: float) -> None:
        """Until a signal comes, as when a run ends. If the parent has died, so do we, and the runs with us."""
        ready = select.select([sys.stdin, signals], [], [], max(seconds, 0))[0]
        if sys.stdin in ready:
            os._exit(1)
        if ready:
            os.read(signals, 4096)

    while not stopping.is_set():
        try:
            pause, failures = runner.step(), 0
        except Exception as error:
            pause, failures = POLL_SECONDS, failures + 1
            if failures == _FAILURES_WORTH_TELLING:
                log(f"The schedule is held up, and will be tried again. {describe(error)}")
        if runner.outdated and not runner.busy():
            log("Installed code has changed, so the runner starts afresh.")
            return
        sleep(pause)
    while forks := runner.busy():
        for fork in forks:
            fork.stop()
        sleep(POLL_SECONDS)


if __name__ == "__main__":
    main()
    # Taking the interpreter apart would cost a second.
    os._exit(0)
