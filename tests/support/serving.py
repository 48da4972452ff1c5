"""A real `worthit serve`, and what its Prefect server and its workspace hold."""

import contextlib
import json
import os
import sqlite3
import subprocess
import time
from datetime import datetime
from pathlib import Path

import httpx
import psutil

from support.commands import WORTHIT
from support.processes import press_ctrl_c, running, wait_until


class Served:
    def __init__(self, process, log, auth):
        self.process, self.log = process, log
        lines = []
        while (line := process.stdout.readline()) != "}\n":
            assert line, log.read_text()
            lines.append(line)
        self.overview = json.loads("".join(lines) + "}")
        self.links = self.overview["links"]
        self.ids = {
            one["deployment"].split("/")[1]: one["deployment_id"] for one in self.overview["experiments"]
        }
        self.api = httpx.Client(base_url=f"{self.links['prefect']}/api", timeout=300, auth=auth)

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def runs(self, name, *states):
        """The runs of a deployment that have started, oldest first; or else those in these states."""
        wanted = {"state": {"type": {"any_": states}}} if states else {"start_time": {"is_null_": False}}
        wanted["deployment_id"] = {"any_": [self.ids[name]]}
        found = []
        while True:
            found += (
                page := self.post(
                    "/flow_runs/filter", flow_runs=wanted, sort="START_TIME_ASC", offset=len(found)
                )
            )
            if len(page) < 200:
                return found

    def trigger(self, name, **body):
        return self.post(f"/deployments/{self.ids[name]}/create_flow_run", **body)["id"]

    def wait_for(self, name, text="", after=None):
        """The first run, later than `after`, that ends with this text in its state's name or message."""

        def found():
            ended = [run for run in self.runs(name) if run["end_time"]]
            later = [run for run in ended if not after or started(run) > started(after)]
            return next(
                (run for run in later if text in f"{run['state_name']} {run['state']['message']}"), None
            )

        self.wait_until(found)
        return found()

    def wait_until(self, condition):
        """A server that is being started again does not answer for a moment."""

        def holds():
            assert self.process.poll() is None, self.log.read_text()
            with contextlib.suppress(httpx.TransportError):
                if condition():
                    return True
            # Each question costs the server as much as a tenth of a run.
            time.sleep(0.4)
            return False

        try:
            wait_until(holds)
        except AssertionError as error:
            raise AssertionError(self.log.read_text()) from error

    def part(self, module):
        """The child that runs this module: `runner_process`, `server_process` or `ui_server`."""
        for child in self.process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if module in " ".join(child.cmdline()):
                    return child
        return None

    def stop(self):
        # On Windows, terminate is a kill.
        press_ctrl_c(self.process) if os.name == "nt" else self.process.terminate()
        assert self.process.wait(300) == 0, self.log.read_text()


@contextlib.contextmanager
def serve(*arguments, env=None, auth=None, ui=False):
    """Its log is `serve.log`, in the current folder."""
    options = ["--prefect-port", 0, "--json", *(["--mlflow-port", 0] if ui else ["--no-mlflow-ui"])]
    with (
        (log := Path("serve.log").absolute()).open("a") as stderr,
        running(
            WORTHIT, "serve", *arguments, *options, env=env, stdout=subprocess.PIPE, stderr=stderr
        ) as process,
    ):
        served = Served(process, log, auth)
        with contextlib.closing(served.api):
            yield served


def started(run):
    return datetime.fromisoformat(run["start_time"])


def mlflow_statuses(workspace):
    """The status of each flow's run in MLflow, by the id of its Prefect flow run."""
    query = """SELECT value, status FROM runs JOIN tags USING (run_uuid) WHERE key = 'prefect.flow_run_id'
        AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = 'worthit.flow')"""
    with contextlib.closing(sqlite3.connect(workspace.mlflow_database, timeout=60)) as connection:
        return dict(connection.execute(query))
