"""What happens when nobody is watching: kills, crowds, full disks and a team's own servers."""

import contextlib
import json
import resource
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import WORTHIT, run_process
from support.prefect_api import flow_run, task_runs
from support.processes import running, serving, wait_until, working_in

# Notes each trial that starts, and hangs in the third for as long as a file called "hang" exists.
PLUGIN = """
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
import worthit
from worthit.training import Solver

@dataclass(frozen=True, kw_only=True)
class Noting(Solver):
    name: ClassVar[str] = "noting"
    k: int = 1

    def step(self, objective, parameters, memory):
        Path(f"started-{self.k}").touch()
        while self.k == 3 and Path("hang").exists():
            time.sleep(0.05)
        return parameters - 0.2 / self.k * objective(parameters)[1]

@worthit.hookimpl
def register_optimizers():
    return [Noting]

@worthit.hookimpl
def run_finished(event):
    with open("events", "a") as file:
        print(event.status, file=file)
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_stopped_sweep_is_marked_dead_and_resumes_with_the_missing_trials(
    cli, workspace, prefect_url, examples, stop
):
    Path("noting.py").write_text(PLUGIN)
    Path("hang").touch()
    command = ["compare", examples / "houses.csv", "--target", "price", "--optimizer", "noting:k=2,1,3,4"]
    command += ["--epochs", 9, "--plugin", "noting.py", "--name", "prices", "--json"]
    with running(WORTHIT, *command) as process:
        wait_until(lambda: Path("started-3").exists() or process.poll() is not None)
        (alive,) = cli("runs", "--json").json["runs"]
        assert alive["status"] == "RUNNING"
        process.send_signal(stop)
        assert process.wait(120) != 0
    for file in ("hang", "started-1", "started-2", "started-3"):
        Path(file).unlink()

    resumed = cli(*command).json
    # The first is the winner, which is trained again on all rows.
    assert sorted(path.name for path in Path().glob("started-*")) == ["started-1", "started-3", "started-4"]
    assert [run["name"] for run in resumed["runs"]] == [f"noting:k={k}" for k in (1, 2, 3, 4)]
    assert [run["status"] for run in cli("runs", "--json").json["runs"]] == ["FINISHED", "KILLED"]
    assert flow_run(prefect_url, alive["flow_run_id"])["state_type"] == "CRASHED"
    assert "RUNNING" not in task_runs(prefect_url, alive["flow_run_id"], 3).values()
    assert Path("events").read_text().split() == ["failed", "completed"]
    assert cli("predict", "prices", examples / "new_houses.csv", "--json").json["rows"] == 8
    assert not list((workspace.root / "sweeps").iterdir())


def test_eight_commands_at_once_on_a_fresh_workspace_all_succeed(bare_workspace, examples):
    from worthit import tracking

    command = [WORTHIT, "train", examples / "houses.csv", "--target", "price", "--name", "prices", "--json"]
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(running(*command, stdout=subprocess.PIPE)) for _ in range(8)]
        results = [json.loads(process.stdout.read()) for process in processes]
        assert [process.wait() for process in processes] == [0] * 8
    assert working_in(bare_workspace.root) == []
    assert sorted(result["registration"]["version"] for result in results) == list(range(1, 9))
    runs = tracking.latest_runs(tracking.open_store())
    assert {(run.run_id, run.status) for run in runs} == {
        (result["run_id"], "FINISHED") for result in results
    }
    with contextlib.closing(sqlite3.connect(bare_workspace.prefect_database)) as database:
        query = "SELECT flow_run_id, count(*) FROM task_run WHERE state_type = 'COMPLETED' GROUP BY 1"
        assert dict(database.execute(query)) == {result["flow_run_id"]: 4 for result in results}


def test_a_full_disk_fails_clearly_and_damages_nothing(cli, examples):
    command = ["train", examples / "houses.csv", "--target", "price", "--name", "prices"]
    cli(*command)
    before = cli("predict", "prices", examples / "new_houses.csv").stdout
    # No file can be written beyond this size, which lies in the middle of MLflow's database.
    outcome = run_process(
        *command, code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99_000,) * 2)
    )
    assert outcome.stderr.count("\n") == 1
    assert "disk" in outcome.stderr
    assert cli("predict", "prices", examples / "new_houses.csv").stdout == before
    assert "RUNNING" not in [run["status"] for run in cli("runs", "--json").json["runs"]]


def test_a_teams_own_servers_are_used_and_their_password_is_kept(
    cli, workspace, prefect_url, examples, tmp_path, monkeypatch
):
    store = [
        "--backend-store-uri",
        f"sqlite:///{tmp_path}/team.db",
        "--artifacts-destination",
        tmp_path / "team",
    ]
    command = [Path(sys.executable).with_name("mlflow"), "server", "--workers", 1, *store]
    train = ["train", examples / "houses.csv", "--target", "price", "--name", "prices", "--json"]
    with serving(*command, health="/health", env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("//", "//ann:s3cret@"))
        cli(*train)
        second = cli(*train)
        assert second.json["registration"]["numbers"]["champion_loss"] > 0
        assert cli("predict", "prices", examples / "new_houses.csv", "--json").json["rows"] == 8
        assert cli("ui").stdout.startswith(f"{url}/#/experiments/")
    assert flow_run(prefect_url, second.json["flow_run_id"])["state_type"] == "COMPLETED"
    assert not workspace.mlflow_database.exists()
    assert not workspace.prefect_database.exists()
    assert len(list((tmp_path / "team").rglob("MLmodel"))) == 2
    down = cli(*train, code=1).stderr
    assert "Cannot reach the MLflow server" in down
    assert "s3cret" not in down + second.stdout + second.stderr
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("PREFECT_API_URL", url.replace("//", "//ann:s3cret@") + "/api")
    down = cli(*train, code=1).stderr
    assert "Cannot reach the Prefect server" in down
    assert "s3cret" not in down


WORDS_AN_ERROR = """
import sys
from numba.core.errors import TypingError

streams = set()
sys.setprofile(lambda *_: streams.add(sys.stdout))
TypingError("no such overload")
sys.setprofile(None)
print(len(streams), "standard output", file=sys.stderr)
"""


def test_compiling_never_swaps_standard_output(tmp_path):
    """A race leaves a candidate behind while it compiles, which could swap it back after the result's first line."""
    (plugin := tmp_path / "compiles.py").write_text(WORDS_AN_ERROR)
    assert "1 standard output" in run_process("plugins", "list", "--plugin", plugin, code=None).stderr
