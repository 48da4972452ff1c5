"""What a forked process does: one run of a deployment, or clearing up after one that died."""

import contextlib
import traceback
from importlib.metadata import version
from typing import Any

import prefect
from prefect.events.worker import EventsWorker
from prefect.flow_engine import run_flow_sync
from prefect.states import Completed, Failed

from worthit import registry, workspace
from worthit.errors import InputError, WorthitError
from worthit.hooks import RunEvent
from worthit_flows.experiment_files import (
    Experiment,
    check_inputs,
    check_plugins,
    exclusively,
    read_experiment,
)
from worthit_flows.experiment_files.running import run_once
from worthit_flows.runtime import Flow, FlowResult, bury_dead_runs, clear_failures, describe
from worthit_flows.runtime.dead_runs import DIED
from worthit_flows.scheduling.flow_runs import BAD_INPUT
from worthit_flows.scheduling.log import log

_SENDING_SECONDS = 20


def execute(served: Experiment, flow_run: Any) -> None:
    """Runs the experiment inside the flow run that Prefect scheduled."""

    def body(force: bool) -> Any:
        try:
            result = _run(served, force)
        except Exception as error:
            if not isinstance(error, WorthitError):
                log(traceback.format_exc())
            # Prefect would store a raised exception as a pickle.
            return Failed(message=BAD_INPUT * isinstance(error, InputError) + describe(error))
        return Completed(message=" ".join(map(str, filter(None, [result.registration, result.summary()]))))

    flow = prefect.Flow(
        body, name=served.flow, version=version("worthit"), validate_parameters=False, persist_result=False
    )
    parameters = {"force": flow_run.parameters.get("force") is True}
    try:
        with exclusively(served):
            run_flow_sync(flow, flow_run, parameters, return_type="state")
    except Exception as error:
        log(f"{served.title}: {describe(error)}")
    finally:
        # Task runs travel as events, which an exit would lose.
        EventsWorker.drain_all(timeout=_SENDING_SECONDS)


def clear_up(served: Experiment, flow_runs: list[Any]) -> None:
    """Ends dead runs in MLflow and tells the hooks, those in the experiment's plugin files too."""
    with contextlib.suppress(InputError):
        check_plugins(read_experiment(served.path))
    # Once the lock is ours, the last process of a killed installation has gone.
    with exclusively(served), served.in_its_folder(), prefect.get_client(sync_client=True) as client:
        with contextlib.suppress(WorthitError), clear_failures():
            bury_dead_runs(workspace.current())
        for run in flow_runs:
            # It died before it had anything in MLflow, or MLflow is down.
            if not client.read_flow_run(run.id).state.is_final():
                registry.announce(RunEvent(served.flow, "failed", served.name, str(run.id), error=DIED))


def _run(served: Experiment, force: bool) -> FlowResult:
    """The file is read afresh, so an edit of its options counts from the next run."""
    try:
        experiment = read_experiment(served.path)
        if experiment.title != served.title:
            raise InputError(f"{served.path}: its flow or name has changed. Start worthit serve again.")
        check_plugins(experiment)
        check_inputs(experiment)
    except InputError as error:
        return _record_refusal(served, error)
    return run_once(experiment, force=force, adopt=True)


def _record_refusal(served: Experiment, error: InputError) -> FlowResult:
    """Fails as the flow itself would, so that MLflow, `worthit runs` and the hooks all hear of it."""

    def refuse() -> FlowResult:
        raise error

    with contextlib.ExitStack() as stack:
        if served.path.parent.is_dir():
            stack.enter_context(served.in_its_folder())
            for file in served.plugins:
                with contextlib.suppress(InputError):
                    registry.load_file(file)
        return Flow(refuse, served.flow).run({}, name=served.name, adopt=True)
