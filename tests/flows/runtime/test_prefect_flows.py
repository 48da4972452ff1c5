"""worthit's flows, used as Prefect's own are."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cloudpickle
import httpx
import pandas as pd
import prefect
import pytest
from prefect.client.orchestration import SyncPrefectClient
from prefect.settings import PREFECT_API_URL, temporary_settings

import worthit_flows
from support.experiments import write_rows
from support.prefect_api import flow_run, records
from worthit import InputError, WorthitError, registry, tracking
from worthit_flows.experiment_files import keys
from worthit_flows.runtime import FlowResult, flow


@pytest.mark.parametrize("name", keys.flow_names())
def test_every_flow_is_one_of_prefects_and_can_be_deployed_and_served(name):
    one = keys.flow_of(name)
    assert isinstance(one, prefect.Flow)
    assert prefect.flows.load_flow_from_entrypoint(one.to_deployment("nightly").entrypoint) is one
    # `serve` sends it to each run's process in this way.
    assert cloudpickle.loads(cloudpickle.dumps(one.with_options(retries=3))).retries == 3


def test_a_plain_call_takes_objects_and_shows_its_log_ranking_and_links_in_prefect(
    workspace, prefect_url, capfd
):
    write_rows(".", 300)
    rows = pd.read_csv("rows.csv").assign(**{"<b>|same": 1})
    result = worthit_flows.compare(rows, "y", optimizer=[registry.create("optimizer", "lbfgs"), "batch"])
    assert capfd.readouterr().err == ""
    recorded = flow_run(prefect_url, result.flow_run_id)
    assert (recorded["parameters"]["data"], recorded["state"]["message"]) == ("<DataFrame>", result.summary())
    assert result.summary() in [line["message"] for line in records(prefect_url, "logs", result.flow_run_id)]
    (artifact,) = records(prefect_url, "artifacts", result.flow_run_id)
    lines = artifact["data"].splitlines()
    assert len([line for line in lines if line.startswith("| ")]) == 4
    assert f"/runs/{result.run_id}/artifacts/report.html" in artifact["data"]
    assert r"\<b\>\|same" in artifact["data"]


def test_prefects_own_options_apply_and_the_copy_still_needs_no_set_up(workspace, prefect_url):
    faults = [ConnectionError("https://ann:s3cret@host is away")]

    @flow("flaky")
    def flaky():
        if faults:
            raise faults.pop()
        return FlowResult()

    state = flaky.with_options(retries=1, flow_run_name="mine")(return_state=True)
    recorded = flow_run(prefect_url, state.result().flow_run_id)
    assert (recorded["name"], recorded["run_count"], recorded["state_type"]) == ("mine", 2, "COMPLETED")
    assert [run.status for run in tracking.latest_runs(tracking.open_store())] == ["FINISHED", "FAILED"]
    logged = json.dumps(records(prefect_url, "logs", recorded["id"]))
    assert "***@host is away" in logged
    assert "s3cret" not in logged


def test_as_a_subflow_it_takes_a_tasks_result_and_raises_its_own_errors(workspace, prefect_url):
    write_rows(".", 300)

    @prefect.flow(persist_result=False)
    def outer():
        with pytest.raises(InputError, match="absent"):
            worthit_flows.train("rows.csv", "absent")
        return worthit_flows.train(prefect.task(lambda: "rows.csv", name="path").submit(), "y")

    with temporary_settings({PREFECT_API_URL: prefect_url}):
        assert flow_run(prefect_url, outer().flow_run_id)["parent_task_run_id"]


def test_a_real_worker_runs_a_deployment_on_a_process_work_pool(workspace, prefect_url, monkeypatch):
    from prefect.workers.process import ProcessWorker

    write_rows(".", 300)
    pool = {
        "name": "local",
        "type": "process",
        "base_job_template": ProcessWorker.get_default_base_job_template(),
    }
    httpx.post(f"{prefect_url}/work_pools/", json=pool, timeout=60).raise_for_status()
    with temporary_settings({PREFECT_API_URL: prefect_url}):
        options = {"data": "rows.csv", "target": "y", "name": "deployed"}
        deployment = worthit_flows.train.deploy("nightly", work_pool_name="local", parameters=options)
    run = httpx.post(f"{prefect_url}/deployments/{deployment}/create_flow_run", json={}, timeout=60).json()
    monkeypatch.delenv("WORTHIT_HOME")
    worker = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "local", "--run-once"]
    done = subprocess.run(worker, cwd=Path.cwd().parent, capture_output=True, text=True, timeout=600)
    assert flow_run(prefect_url, run["id"])["state_type"] == "COMPLETED", done.stdout + done.stderr
    assert records(prefect_url, "artifacts", run["id"])
    assert [one.flow_run_id for one in tracking.latest_runs(tracking.open_store())] == [run["id"]]
    assert tracking.load("deployed").predict(pd.DataFrame({"a": [1], "b": [0]}))[0, 0] == pytest.approx(
        3, abs=0.3
    )


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("home/profiles.toml", 'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{}"'),
        (".env", "PREFECT_API_URL={}"),
        ("prefect.toml", '[api]\nurl = "{}"'),
        ("pyproject.toml", '[tool.prefect.api]\nurl = "{}"'),
    ],
    ids=lambda text: text[:9],
)
def test_the_server_in_prefects_own_settings_is_used(bare_workspace, prefect_url, monkeypatch, file, text):
    from worthit_flows.runtime.prefect_server import _may_be_configured

    Path("home").mkdir()
    monkeypatch.setenv("PREFECT_HOME", "home")
    assert not _may_be_configured()
    Path(file).write_text(text.format(prefect_url))
    assert _may_be_configured()
    assert (
        flow_run(prefect_url, flow("empty")(lambda: FlowResult())().flow_run_id)["state_type"] == "COMPLETED"
    )
    assert not bare_workspace.prefect_database.exists()


def test_an_unreachable_server_of_a_profile_is_named(bare_workspace):
    with (
        temporary_settings({PREFECT_API_URL: "http://127.0.0.1:1/api"}),
        pytest.raises(WorthitError, match="reach"),
    ):
        flow("empty")(lambda: FlowResult())()


CALLER = """
import json, os, polars
before = dict(os.environ)
from worthit_flows.runtime import FlowResult, flow
during = {}
flow("empty")(lambda: during.update(os.environ) or FlowResult())()
from mlflow.telemetry import get_telemetry_client
print(json.dumps([list(before.items() ^ os.environ.items()), during["DO_NOT_TRACK"], bool(get_telemetry_client())]))
"""


def test_a_python_call_leaves_the_environment_alone_and_its_server_ignores_a_dotenv(bare_workspace):
    Path(".env").write_text(
        "PREFECT_SERVER_API_AUTH_STRING=other:server\nPREFECT_SERVER_API_BASE_PATH=/other"
    )
    ours = ("PREFECT_SERVER", "PREFECT_CLOUD", "MLFLOW_", "DO_NOT_TRACK")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    printed = subprocess.check_output([sys.executable, "-c", CALLER], env=clean, timeout=600)
    assert json.loads(printed) == [[], "1", False]


def test_a_run_that_is_complete_stands_when_prefect_then_fails(workspace, monkeypatch):
    def refuse(*_, **__):
        raise httpx.ConnectError("the server is gone")

    def finish():
        monkeypatch.setattr(SyncPrefectClient, "request", refuse)
        return FlowResult()

    assert [finding.code for finding in flow("finishing")(finish)().findings] == ["prefect-record-incomplete"]
    assert [run.status for run in tracking.latest_runs(tracking.open_store())] == ["FINISHED"]


def test_help_imports_no_prefect():
    script = "import sys; from worthit_flows.cli.reference import reference; reference(); print(*sys.modules)"
    assert not {"prefect", "mlflow"} & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
