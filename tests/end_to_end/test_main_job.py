"""compare, then ui and predict: real processes, with no configuration."""

import contextlib
import io
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

from support.commands import WORTHIT, run_process
from support.processes import running, serving, working_in

pytestmark = pytest.mark.xdist_group("main-job")

# Every Python process of the command notes the hosts that it looks up or connects to, and whether it loads Prefect.
WATCHER = """
import os, sys

def note(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        text = f"host {arguments[1][0]}"
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        text = f"host {arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]}"
    elif event == "import" and arguments[0].partition(".")[0] == "prefect":
        text = "prefect"
    else:
        return
    with open(os.environ["WATCHER_LOG"], "a") as log:
        print(text, file=log)

sys.addaudithook(note)
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("job")
    (folder / "watcher").mkdir()
    (folder / "watcher" / "sitecustomize.py").write_text(WATCHER)
    # The command has to switch telemetry off by itself.
    unset = {
        name: ""
        for name in os.environ
        if "TELEMETRY" in name or "ANALYTICS" in name or name == "DO_NOT_TRACK"
    }
    env = {"WORTHIT_HOME": str(folder / "home"), "PYTHONPATH": str(folder / "watcher"), **unset}

    def run(*arguments):
        log = folder / f"{arguments[0]}.log"
        log.write_text("")
        outcome = run_process(*arguments, env=env | {"WATCHER_LOG": str(log)}, cwd=folder)
        return outcome, set(log.read_text().splitlines())

    sweep = ["--optimizer", "batch", "--optimizer", "sgd", "--optimizer", "minibatch:batch_size=10,100"]
    outcome, seen = run(
        "compare", examples / "houses.csv", "--target", "price", *sweep, "--name", "prices", "--json"
    )
    return SimpleNamespace(
        folder=folder, home=folder / "home", run=run, result=outcome.json, seen=seen, stderr=outcome.stderr
    )


def test_every_task_is_recorded_and_nothing_is_left_behind(job):
    with contextlib.closing(sqlite3.connect(job.home / "prefect" / "prefect.db")) as database:
        assert database.execute("SELECT id, state_type FROM flow_run").fetchall() == [
            (job.result["flow_run_id"], "COMPLETED")
        ]
        tasks = dict(database.execute("SELECT name, state_type FROM task_run"))
    assert tasks == dict.fromkeys(
        ["read-data", *(run["name"] for run in job.result["runs"]), "register-best", "report"], "COMPLETED"
    )
    assert (len(tasks), job.stderr) == (7, "")
    assert working_in(job.home) == []
    assert {path.name for path in job.folder.iterdir() if path.suffix != ".log"} == {"home", "watcher"}
    assert not [
        path for path in job.home.rglob("*") if path.suffix in (".pkl", ".pickle") or path.name == "storage"
    ]


def test_no_connection_leaves_the_machine(job):
    assert job.seen == {"prefect", "host 127.0.0.1"}


def test_the_command_the_pyfunc_and_its_server_give_the_same_answers(job, tmp_path, examples):
    import mlflow.pyfunc

    rows = pd.read_csv(examples / "new_houses.csv")
    rows.loc[0, "age_years"], rows.loc[1, "district"], rows.loc[2, "garden"] = None, "moon", None
    rows.to_csv(tmp_path / "new.csv", index=False)
    outcome, seen = job.run("predict", "prices", tmp_path / "new.csv")
    assert seen == set()
    expected = pd.read_csv(io.StringIO(outcome.stdout)).prediction.tolist()
    assert len(set(expected)) == len(rows)

    uri = f"sqlite:///{job.home}/mlflow.db"
    model = mlflow.pyfunc.load_model(
        mlflow.MlflowClient(uri, uri).get_model_version_download_uri("prices", "1")
    )
    assert model.metadata.get_input_schema().input_names() == list(rows.columns[1:])
    assert model.predict(rows).prediction.tolist() == pytest.approx(expected, rel=1e-12)

    scripts = Path(sys.executable).parent
    env = {"MLFLOW_TRACKING_URI": uri, "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    command = [
        scripts / "mlflow",
        "models",
        "serve",
        "-m",
        "models:/prices@champion",
        "--env-manager",
        "local",
    ]
    with serving(*command, health="/ping", env=env) as url:
        requests = [
            {"json": {"dataframe_records": json.loads(rows.to_json(orient="records"))}},
            {"json": {"dataframe_split": json.loads(rows.to_json(orient="split", index=False))}},
            {"content": rows.to_csv(index=False), "headers": {"content-type": "text/csv"}},
        ]
        for request in requests:
            reply = httpx.post(f"{url}/invocations", timeout=120, **request)
            assert reply.is_success, reply.text
            assert [row["prediction"] for row in reply.json()["predictions"]] == pytest.approx(
                expected, rel=1e-12
            )


@pytest.fixture(scope="module")
def link(job):
    with running(
        WORTHIT,
        "ui",
        "--port",
        0,
        env={"WORTHIT_HOME": str(job.home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        yield process.stdout.readline().strip()
        process.terminate()
        assert process.wait(60) == 0
        assert working_in(job.home) == []


def test_other_pages_cannot_drive_the_servers(link, prefect_url):
    search = f"{link.partition('/#')[0]}/api/2.0/mlflow/experiments/search"
    for url, body in ((search, {"max_results": 1}), (f"{prefect_url}/flows/filter", {})):
        assert httpx.post(url, json=body, timeout=60).status_code == 200
        for headers in ({"origin": "http://localhost:1"}, {"host": "rebound.example"}):
            assert httpx.post(url, json=body, headers=headers, timeout=60).status_code == 403


def test_the_front_page_leads_to_the_report(job, link):
    server = link.partition("/#")[0]
    page = httpx.get(f"{server}/worthit", timeout=120).text
    assert "The champion is version 1." in page
    path = f"/worthit/reports/{job.result['run_id']}"
    assert f'href="{path}"' in page
    assert httpx.get(server + path).text == Path(job.result["report"]).read_text(encoding="utf-8")
    assert httpx.get(f"{server}/worthit/reports/gone").status_code == 404
