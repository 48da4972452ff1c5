"""Runs an experiment file, one run at a time."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator

from filelock import Timeout

from worthit import registry, workspace
from worthit.errors import InputError
from worthit.hooks import RunEvent
from worthit.reporting import printable
from worthit_flows.experiment_files.checking import check_inputs, check_plugins
from worthit_flows.experiment_files.file import Experiment, read_experiment
from worthit_flows.experiment_files.keys import flow_of
from worthit_flows.experiment_files.timing import spoken
from worthit_flows.runtime import FlowResult, describe, start_early


def run_experiment(file: str | os.PathLike[str], *, force: bool = False) -> FlowResult:
    """Runs the file's flow, from the file's folder. Any failure but bad input is retried.

    Unless `force` is given, the result is `Unchanged` when data, options and plugin code are as last time.
    """
    experiment = read_experiment(file)
    try:
        check_plugins(experiment)
        check_inputs(experiment)
    except InputError as error:
        with experiment.in_its_folder():
            registry.announce(RunEvent(experiment.flow, "failed", experiment.name, error=describe(error)))
        raise
    start_early(workspace.current().create())
    retries = map(experiment.pause_before, itertools.count(1))
    with exclusively(experiment):
        while True:
            try:
                return run_once(experiment, force=force)
            except Exception as error:
                if isinstance(error, InputError) or (pause := next(retries)) is None:
                    raise
                _say(f"{describe(error)} Trying again in {spoken(pause)}.")
                time.sleep(pause)


def run_once(experiment: Experiment, *, force: bool, adopt: bool = False) -> FlowResult:
    with experiment.in_its_folder():
        flow = flow_of(experiment.flow)
        return flow.run(experiment.options, name=experiment.name, skip_unchanged=not force, adopt=adopt)


@contextlib.contextmanager
def exclusively(experiment: Experiment) -> Iterator[None]:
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
