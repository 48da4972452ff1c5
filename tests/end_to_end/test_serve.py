"""One real `worthit serve`, shared by these tests, which run in order: the last kills it and serves again."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from prefect.settings import PREFECT_API_URL

from support.commands import run_here
from support.experiments import write_experiment, write_rows
from support.prefect_api import task_runs
from support.processes import wait_until, working_in
from support.serving import mlflow_statuses, serve, started
from support.webhooks import receiving
from worthit import registry, workspace
from worthit_flows.runtime import connected

pytestmark = pytest.mark.xdist_group("serve")

AUTH = ("ann", "open-sesame")
PARIS = 'timezone = "Europe/Paris"'
EXPERIMENTS = {
    "prices": '[schedule]\ncron = "* * * * * */3"',
    "manual": "retries = 1",
    "killed": "",
    "stuck": "retries = 0\n[schedule]\ntimeout = 1",
    "yearly": f'[schedule]\ncron = "0 0 1 7 *"\n{PARIS}',
    "nightly": f'[schedule]\ncron = "30 2 25-31 3,10 *"\n{PARIS}',
    "weekly": f'[schedule]\ninterval = "1w"\n{PARIS}',
}


@pytest.fixture(scope="module")
def webhook():
    with receiving() as server:
        yield server


@pytest.fixture(scope="module")
def served(tmp_path_factory, webhook):
    folder = tmp_path_factory.mktemp("served")
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setenv("WORTHIT_HOME", str(folder / "workspace"))
        patch.setenv("WORTHIT_AUTH", ":".join(AUTH))
        files = [write_experiment(name, name, more) for name, more in EXPERIMENTS.items()]
        with serve(*files, env={"WORTHIT_WEBHOOK_URL": webhook.url}, auth=AUTH, ui=True) as installation:
            yield installation
    registry.reset()


def pause(served, name):
    served.post(f"/deployments/{served.ids[name]}/pause_deployment")


def champion(name):
    versions = run_here("models", "show", name, "--json").json["versions"]
    return next(entry["version"] for entry in versions if entry["champion"])


@contextlib.contextmanager
def hanging(served, name):
    """Yields the process of a new run, in the middle of its training."""
    pid, hang = Path(name, "pid"), Path(name, "hang")
    pid.unlink(missing_ok=True)
    hang.touch()
    run_id = served.trigger(name, parameters={"force": True})
    wait_until(lambda: pid.exists() and pid.read_text())
    yield psutil.Process(int(pid.read_text())), next(run for run in served.runs(name) if run["id"] == run_id)
    hang.unlink()


def ending(served, run):
    def read():
        return served.api.get(f"/flow_runs/{run['id']}").json()

    served.wait_until(lambda: read()["end_time"])
    return read()["state_name"]


def test_a_cron_schedule_retrains_on_changed_data_and_keeps_the_champion_on_shuffled_labels(served, webhook):
    first = served.wait_for("prices", "Completed")
    assert first["auto_scheduled"]
    served.wait_for("prices", "unchanged")
    write_rows("prices", 900)
    served.wait_until(lambda: champion("prices") == 2)
    assert not webhook.messages
    write_rows("prices", 900, shuffled=True)
    served.wait_until(lambda: webhook.messages)
    pause(served, "prices")
    assert [(one["name"], one["promotion_refused"]) for one in webhook.messages] == [("prices", True)]
    assert champion("prices") == 2
    for earlier, later in itertools.pairwise(served.runs("prices")):
        assert datetime.fromisoformat(earlier["end_time"]) <= started(later)


@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [
        # Paris goes to UTC+2 on 25 March 2040, which has no 02:30, and back on 28 October, which has two.
        ("nightly", "2040-03-24", ["03-25 01:30", "03-26 00:30"]),
        ("nightly", "2040-10-27", ["10-27 00:30", "10-28 00:30", "10-29 01:30"]),
        ("weekly", "2040-03-17", ["03-18 23:00", "03-25 22:00"]),
    ],
)
def test_next_runs_follow_the_clock_across_daylight_saving(served, name, start, expected):
    count = len(expected)
    served.post(f"/deployments/{served.ids[name]}/schedule", start_time=f"{start}T00:00Z", max_runs=count)
    times = sorted(
        datetime.fromisoformat(run["expected_start_time"]) for run in served.runs(name, "SCHEDULED")
    )
    assert [f"{time.astimezone(UTC):%m-%d %H:%M}" for time in times[-count:]] == expected


def test_the_servers_want_the_password_and_refuse_other_pages(served):
    prefect, mlflow = served.links["prefect"], served.links["mlflow"]
    for url in (f"{prefect}/api/admin/version", f"{mlflow}/api/2.0/mlflow/experiments/search?max_results=1"):
        assert httpx.get(url, timeout=120).status_code == 401
        assert httpx.get(url, auth=("ann", "wrong"), timeout=120).status_code == 401
        assert httpx.get(url, auth=AUTH, timeout=120).status_code == 200
        assert httpx.get(url, auth=AUTH, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert "<title>Prefect" in httpx.get(prefect, headers={"Accept": "text/html"}, follow_redirects=True).text
    for part in ("server_process", "ui_server"):
        listening = [one for one in served.part(part).net_connections() if one.status == "LISTEN"]
        assert {one.laddr.ip for one in listening} == {"127.0.0.1"}


def test_other_commands_use_the_running_servers(served):
    with connected(workspace.current()):
        assert PREFECT_API_URL.value() == f"{served.links['prefect']}/api"
    result = run_here("run", "yearly/yearly.toml", "--json").json
    assert served.api.get(f"/flow_runs/{result['flow_run_id']}").json()["state_type"] == "COMPLETED"
    assert run_here("ui", "--json").json["url"] == served.links["mlflow"]
    assert "already being served" in run_here("serve", code=2).stderr
    status = {one["deployment"]: one for one in run_here("serve", "--status", "--json").json["experiments"]}
    assert status["train/yearly"]["next_runs"][0].endswith("-07-01T00:00:00+02:00")
    assert status["train/prices"]["last"]["state"] in ("Completed", "Running")


def test_a_run_from_prefects_command_is_retried_after_a_fault_but_not_after_bad_input(served, webhook):
    Path("manual/fault").touch()
    connection = {
        "PREFECT_API_URL": f"{served.links['prefect']}/api",
        "PREFECT_API_AUTH_STRING": ":".join(AUTH),
    }
    prefect = Path(sys.executable).with_name("prefect")
    subprocess.run([prefect, "deployment", "run", "train/manual"], env=os.environ | connection, check=True)
    retry = served.wait_for("manual", "Completed")
    with_password = served.links["prefect"].replace("://", f"://{':'.join(AUTH)}@")
    assert task_runs(f"{with_password}/api", retry["id"], 4)["linear + steered"] == "COMPLETED"

    Path("manual/rows.csv").rename("away.csv")
    served.trigger("manual")
    refused = served.wait_for("manual", "data: The file rows.csv does not exist")
    Path("away.csv").rename("manual/rows.csv")
    plugin = Path("manual/steered.py")
    plugin.write_text(plugin.read_text().replace("0.5 *", "0.6 *"))
    served.trigger("manual")
    assert "unchanged" not in served.wait_for("manual", after=refused)["state"]["message"]

    runs = served.runs("manual")
    assert [run["state_name"] for run in runs] == ["Failed", "Completed"] * 2
    assert ["retry:1" in run["tags"] for run in runs] == [False, True, False, False]
    assert not served.runs("manual", "SCHEDULED")
    assert mlflow_statuses(workspace.current())[refused["id"]] == "FAILED"
    assert [one["status"] for one in webhook.messages if one["name"] == "manual"] == ["failed"] * 2


def test_a_run_is_stopped_when_cancelled_or_past_its_timeout(served):
    with hanging(served, "manual") as (process, run):
        served.post(f"/flow_runs/{run['id']}/set_state", state={"type": "CANCELLING"})
        served.wait_until(lambda: "train/manual: Cancelled" in served.log.read_text())
        assert (ending(served, run), process.is_running()) == ("Cancelled", False)
    assert mlflow_statuses(workspace.current())[run["id"]] == "KILLED"
    Path("stuck/hang").touch()
    served.trigger("stuck")
    served.wait_until(lambda: served.runs("stuck", "FAILED"))
    assert "schedule.timeout" in served.runs("stuck", "FAILED")[0]["state"]["message"]


def test_after_a_kill_the_run_is_marked_dead_and_done_again(served):
    with hanging(served, "killed") as (process, run):
        process.kill()
        wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    served.wait_for("killed", "Completed", after=run)
    assert ending(served, run) == "Crashed"
    assert mlflow_statuses(workspace.current())[run["id"]] == "KILLED"
    assert Path("killed/events").read_text().split()[1::2] == ["failed", "completed"]
    assert run_here("predict", "killed", "killed/rows.csv", "--json").json["rows"] == 300


def test_serving_again_after_a_kill_catches_up_once_and_follows_the_files(served):
    home = workspace.current()
    with hanging(served, "killed") as (_, dead):
        # Prefect's own scheduler makes these, as it does on a team's server while worthit is down.
        served.part("runner_process").suspend()
        missed = {
            "start_time": str(datetime.now(UTC) - timedelta(weeks=60)),
            "min_runs": 60,
            "max_runs": 60,
        }
        served.post(f"/deployments/{served.ids['weekly']}/schedule", **missed)
        before, runner = len(served.runs("weekly")), served.part("runner_process")
        served.process.kill()
        served.process.wait()
        runner.kill()
        wait_until(lambda: not working_in(home.root))
    assert "not being served" in run_here("serve", "--status", code=2).stderr

    write_experiment("yearly", "yearly", '[schedule]\ncron = "0 0 2 7 *"')
    with serve("killed", "weekly", "yearly", "--host", "127.0.0.2", auth=AUTH) as again:
        assert again.links["prefect"].startswith("http://127.0.0.2:")
        assert again.ids == {name: served.ids[name] for name in ("killed", "weekly", "yearly")}
        assert len(again.post("/deployments/filter")) == 3
        assert {run["expected_start_time"][5:16] for run in again.runs("yearly", "SCHEDULED")} == {
            "07-02T00:00"
        }
        again.wait_for("killed", "Completed", after=dead)
        assert (ending(again, dead), mlflow_statuses(home)[dead["id"]]) == ("Crashed", "KILLED")
        again.wait_for("weekly", "Completed")
        late = {
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": str(datetime.now(UTC))},
        }
        again.wait_until(lambda: not again.post("/flow_runs/count", flow_runs=late))
        assert len(again.runs("weekly")) == before + 1

        with hanging(again, "killed") as (_, interrupted):
            again.process.send_signal(signal.SIGTERM)
            assert again.process.wait(300) == 0
            assert not working_in(home.root)
    assert mlflow_statuses(home)[interrupted["id"]] == "KILLED"
    assert AUTH[1] not in served.log.read_text()
    assert "Traceback" not in served.log.read_text()
