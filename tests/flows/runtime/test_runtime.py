import errno
import json
from dataclasses import dataclass

import pytest

from support.models import Constant
from support.prefect_api import flow_run, task_runs
from worthit import Finding, InputError, WorthitError, registry
from worthit_flows.runtime import FlowResult, Unchanged, current, flow, map_trials, task

LISTENER = """
import dataclasses, json, worthit

@worthit.hookimpl
def run_finished(event):
    with open("events.jsonl", "a") as file:
        print(json.dumps(dataclasses.asdict(event)), file=file)
"""

PLUGIN = """
from dataclasses import dataclass
from typing import ClassVar
import worthit

@dataclass(frozen=True)
class Mine:
    name: ClassVar[str] = "mine"

@worthit.hookimpl
def register_distortions():
    return [Mine]
"""


@dataclass(kw_only=True)
class Inverses(FlowResult):
    values: list


@task
def invert(number):
    return 1 / number


@flow("inverses")
def inverses(numbers=(1,), data="a", plugins=(), value=None, name=None):
    session = current()
    session.inputs([DATA.get(data, data)], [registry.create("distortion", plugin) for plugin in plugins])
    session.note([Finding("seen", "Seen.", "Go on.")])
    values = [
        None if isinstance(outcome, Exception) else outcome for _, outcome in map_trials(invert, numbers)
    ]
    if value is not None:
        session.propose(model := Constant(value), model.challenge)
    return Inverses(values=values)


DATA = {}


@pytest.fixture
def events(workspace, tmp_path):
    (tmp_path / "listener.py").write_text(LISTENER)
    registry.load_file("listener.py")
    return lambda: [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]


def test_a_flow_is_recorded_in_both_stores_and_goes_on_after_a_failed_trial(
    mlflow_client, prefect_url, events
):
    result = inverses(numbers=[1, 0, 4])
    assert result.to_json()["values"] == [1, None, 0.25]
    assert flow_run(prefect_url, result.flow_run_id)["state_type"] == "COMPLETED"
    assert task_runs(prefect_url, result.flow_run_id, 3) == {
        "1": "COMPLETED",
        "0": "FAILED",
        "4": "COMPLETED",
    }
    run = mlflow_client.get_run(result.run_id)
    assert (run.info.status, run.data.params["numbers"]) == ("FINISHED", "1, 0, 4")
    assert run.data.tags["prefect.flow_run_id"] == result.flow_run_id
    assert run.data.tags["finding.seen"] == "Seen. Go on."
    assert [(event["status"], event["run_id"]) for event in events()] == [("completed", result.run_id)]


@pytest.mark.parametrize(
    ("raised", "seen", "status", "state", "said"),
    [
        (InputError("no https://ann:s3cret@host"), InputError, "FAILED", "FAILED", "no https://***@host"),
        (KeyError("bug"), KeyError, "FAILED", "FAILED", "KeyError: 'bug'"),
        (OSError(errno.ENOSPC, "No space", "a.npz"), WorthitError, "FAILED", "FAILED", "disk is full"),
        (KeyboardInterrupt(), KeyboardInterrupt, "KILLED", "CRASHED", "interrupted"),
    ],
)
def test_every_ending_closes_the_runs_and_tells_the_hook(
    workspace, mlflow_client, prefect_url, events, raised, seen, status, state, said
):
    @task
    def fail():
        raise raised

    @flow("failing")
    def failing(url="https://ann:s3cret@host"):
        current().run.child("left running")
        fail()

    with pytest.raises(seen) as caught:
        failing()
    (event,) = events()
    assert event["status"] == "failed"
    assert said in event["error"]
    runs = mlflow_client.search_runs([mlflow_client.get_run(event["run_id"]).info.experiment_id])
    assert [run.info.status for run in runs] == [status, status]
    recorded = flow_run(prefect_url, event["flow_run_id"])
    assert recorded["state_type"] == state
    assert recorded["state"]["data"] is None
    assert said in recorded["name"] or state == "CRASHED"
    assert "s3cret" not in f"{caught.value} {event} {recorded} {[run.to_dictionary() for run in runs]}"
    inverses()
    assert len(events()) == 2
    assert not list((workspace.root / "running").iterdir())


def test_a_failure_before_the_flow_starts_tells_the_hook_too(events):
    with pytest.raises(InputError, match="cannot name"):
        inverses(name="a/b")
    assert [(event["status"], event["run_id"]) for event in events()] == [("failed", None)]


def test_a_refused_promotion_is_a_finding_and_reaches_the_hook(events, mlflow_client, constant_models):
    inverses(value=1, name="best")
    result = inverses(value=2, name="best")
    assert [event["promotion_refused"] for event in events()] == [False, True]
    assert "worthit models promote best 2" in result.findings[-1].action
    metrics = mlflow_client.get_run(result.run_id).data.metrics
    assert (metrics["promotion/challenger_loss"], metrics["promotion/champion_loss"]) == (2, 1)


def test_only_a_change_of_data_options_or_code_trains_again(
    workspace, tmp_path, monkeypatch, constant_models, mlflow_client
):
    (tmp_path / "mine.py").write_text(PLUGIN)
    registry.load_file("mine.py")
    options = {"plugins": ["mine"], "value": 1, "name": "best"}

    def trains():
        return not isinstance(inverses.run(options, skip_unchanged=True), Unchanged)

    assert [trains(), trains()] == [True, False]
    again = inverses.run(options, skip_unchanged=True).to_json()
    assert (again["unchanged"], again["values"]) == (True, [1])
    monkeypatch.setitem(DATA, "a", "new content")
    assert trains()
    options["numbers"] = [2]
    assert trains()
    (tmp_path / "mine.py").write_text(PLUGIN + "# edited")
    registry.load_file("mine.py")
    assert trains()
    mlflow_client.delete_registered_model("best")
    assert [trains(), trains()] == [True, False]
    assert isinstance(inverses(**options), Inverses)


def test_inside_a_users_own_prefect_flow_it_is_a_subflow_or_adopts_the_run(workspace, prefect_url):
    import prefect
    from prefect.settings import PREFECT_API_URL, temporary_settings

    @prefect.flow
    def outer():
        return prefect.runtime.flow_run.id, inverses(), inverses.run_inside({})

    with temporary_settings({PREFECT_API_URL: prefect_url}):
        own, nested, adopted = outer()
    assert adopted.flow_run_id == own != nested.flow_run_id
    assert flow_run(prefect_url, nested.flow_run_id)["parent_task_run_id"]
