"""What the runner's child processes do: one run of a deployment, or marking one that died."""

import contextlib
import functools
import logging
import multiprocessing
import os
import threading
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any
from uuid import UUID

import prefect
import psutil

from worthit import registry, workspace
from worthit.errors import InputError, WorthitError
from worthit.hooks import RunEvent
from worthit_flows.experiment_files import (
    ExperimentFile,
    check_inputs,
    check_plugins,
    exclusively,
    keys,
    read_experiment,
)
from worthit_flows.runtime import FlowResult, clear_failures, connected, flow, mark_dead_runs
from worthit_flows.runtime.dead_runs import DIED, is_unmarked
from worthit_flows.runtime.failures import final_state


def flow_of(served: ExperimentFile) -> Any:
    """The deployment's flow. Prefect can only tell it whether to force: the files on this machine decide the rest."""

    def run(force: bool = False) -> Any:
        """Runs an experiment file.

        Args:
            force: Run even if data, options and plugin code are unchanged.
        """
        return final_state(functools.partial(_run, served, force))

    return prefect.Flow(run, name=served.flow, version=version("worthit"), persist_result=False)


def mark_dead(served: ExperimentFile, flow_run_ids: Iterable[UUID]) -> None:
    """Ends dead runs in MLflow and tells the hooks, those in the experiment's plugin files too."""
    _end_with_runner()
    home = workspace.current()
    # Once the lock is ours, the last process of a killed installation has gone.
    with contextlib.suppress(Exception), connected(home), exclusively(served), _hooks_of(served):
        with contextlib.suppress(WorthitError), clear_failures():
            mark_dead_runs(home)
        with prefect.get_client(sync_client=True) as client:
            for run in map(client.read_flow_run, flow_run_ids):
                # It died before it had anything in MLflow, or MLflow is down.
                if is_unmarked(run.state):
                    registry.announce(RunEvent(served.flow, "failed", served.name, str(run.id), error=DIED))


def _run(served: ExperimentFile, force: bool) -> FlowResult:
    """The file is read afresh, so an edit of its options counts from the next run."""
    # Prefect's console is silent here, and a hook's failure must still reach the log.
    logging.getLogger("worthit").addHandler(logging.StreamHandler())
    with exclusively(served):
        try:
            experiment = read_experiment(served.path)
            if experiment.title != served.title:
                raise InputError(f"{served.path}: its flow or name has changed. Start worthit serve again.")
            check_plugins(experiment)
            check_inputs(experiment)
        except InputError as error:
            return _record_refusal(served, error)
        with experiment.in_its_folder():
            chosen = keys.flow_of(experiment.flow)
            return chosen.run_inside(experiment.options, name=experiment.name, skip_unchanged=not force)


def _record_refusal(served: ExperimentFile, error: InputError) -> FlowResult:
    """Fails as the flow itself would, so that MLflow, `worthit runs` and the hooks all hear of it."""

    @flow(served.flow)
    def refuse() -> FlowResult:
        raise error

    with _hooks_of(served):
        return refuse.run_inside({}, name=served.name)


def _hooks_of(served: ExperimentFile) -> contextlib.ExitStack:
    """Enters the experiment's folder and loads its plugin files, as far as they are still there."""
    stack = contextlib.ExitStack()
    if served.path.parent.is_dir():
        stack.enter_context(served.in_its_folder())
        for file in served.plugins:
            with contextlib.suppress(InputError):
                registry.load_file(file)
    return stack


def _end_with_runner() -> None:
    """Prefect's runner leaves its runs going when it is killed, and they would overlap those of the next."""

    def wait(runner: multiprocessing.process.BaseProcess) -> None:
        runner.join()
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                child.kill()
        os._exit(1)

    if runner := multiprocessing.parent_process():
        threading.Thread(target=wait, args=[runner], daemon=True).start()


# A run's process imports this module to find its flow, before it tells Prefect anything.
_end_with_runner()
