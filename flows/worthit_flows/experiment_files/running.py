"""Runs an experiment file, one run at a time."""

import contextlib
import os
import sys
from collections.abc import Iterator

from filelock import Timeout

from worthit import registry, workspace
from worthit.errors import InputError
from worthit.hooks import RunEvent
from worthit.reporting import printable
from worthit_flows.experiment_files.checking import check_inputs, check_plugins, check_schedule
from worthit_flows.experiment_files.file import ExperimentFile, read_experiment
from worthit_flows.experiment_files.keys import flow_of
from worthit_flows.experiment_files.timing import spoken
from worthit_flows.runtime import FlowResult, describe, pinned_server, start_early


def run_experiment(file: str | os.PathLike[str], *, force: bool = False) -> FlowResult:
    """Runs the file's flow, from the file's folder. Any failure but bad input is retried.

    Unless `force` is given, the result is `Unchanged` when data, options and plugin code are as last time.
    """
    experiment = read_experiment(file)
    try:
        check_plugins(experiment)
        check_inputs(experiment)
        # The server gets ready while Prefect is imported for the last check.
        start_early(workspace.current().create())
        check_schedule(experiment)
    except InputError as error:
        with experiment.in_its_folder():
            registry.announce(RunEvent(experiment.flow, "failed", experiment.name, error=describe(error)))
        raise

    def run_once() -> FlowResult:
        # Prefect's settings are those of the folder that the command was started in.
        with workspace.environment(pinned_server()), experiment.in_its_folder():
            return flow_of(experiment.flow).run(
                experiment.options, name=experiment.name, skip_unchanged=not force
            )

    with exclusively(experiment):
        return experiment.retrying.call(
            run_once, lambda error, pause: _say(f"{describe(error)} Trying again in {spoken(pause)}.")
        )


@contextlib.contextmanager
def exclusively(experiment: ExperimentFile) -> Iterator[None]:
    """Waits until no other process runs this experiment. The system frees the lock of one that is killed."""
    lock = workspace.current().lock(f"experiment {experiment.title}")
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        _say(f"Waiting for another run of {experiment.title} to end.")
        held = lock.acquire(poll_interval=0.25)
    with held:
        yield


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
