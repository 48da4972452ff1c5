"""Each of these fails if MLflow changes something that `mlflow_internals` relies on."""

import contextlib
import json
import shutil
import sqlite3
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.commands import run_here
from worthit import WorthitError, tracking
from worthit.tracking import mlflow_internals as internals
from worthit.workspace import Workspace, sqlite_url


def dump(database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return list(connection.iterdump())


@pytest.fixture(scope="module")
def older_database(tmp_path_factory):
    """As a release of MLflow that had three migrations fewer left it, with one experiment."""
    import sqlalchemy
    from alembic import command
    from alembic.script import ScriptDirectory
    from mlflow.store.db import utils

    file = tmp_path_factory.mktemp("older") / "mlflow.db"
    config = utils._get_alembic_config(sqlite_url(file))
    revision = list(ScriptDirectory.from_config(config).walk_revisions())[3].revision
    utils.InitialBase.metadata.create_all(sqlalchemy.create_engine(sqlite_url(file)))
    command.upgrade(config, revision)
    with internals.connect(file) as connection, connection:
        query = "INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (?, ?, 'active')"
        connection.executemany(query, [(0, "Default"), (1, "kept")])
    return file


@pytest.mark.parametrize("command", ["runs", "models", "ui"])
@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"])
def test_a_teams_database_is_never_migrated(bare_workspace, older_database, monkeypatch, command, variable):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///unused.db")
    monkeypatch.setenv(variable, sqlite_url(team := Path(shutil.copy(older_database, "team.db")).resolve()))
    assert "mlflow db upgrade" in run_here(command, code=2).stderr
    assert dump(team) == dump(older_database)


def test_a_new_database_is_set_up_and_opens_again(bare_workspace, monkeypatch, tmp_path):
    (tmp_path / "team.db").touch()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_url(tmp_path / "team.db"))
    assert tracking.open_store().experiment_id("prices") == tracking.open_store().experiment_id("prices")


def test_the_workspaces_database_is_migrated_after_a_backup(bare_workspace, older_database):
    shutil.copy(older_database, bare_workspace.create().mlflow_database)
    assert tracking.open_store().client.get_experiment_by_name("kept").experiment_id == "1"
    (backup,) = bare_workspace.root.glob("mlflow-before-*.db")
    assert dump(backup) == dump(older_database)


def test_a_database_of_a_newer_mlflow_is_left_as_it_is(bare_workspace):
    tracking.open_store()
    with internals.connect(bare_workspace.mlflow_database) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'to-come'")
    before = dump(bare_workspace.mlflow_database)
    with pytest.raises(WorthitError, match="If a newer MLflow has used it"):
        tracking.open_store()
    assert dump(bare_workspace.mlflow_database) == before


def test_a_move_leaves_no_old_path_and_erasing_leaves_no_row(bare_workspace, constant_models, tmp_path):
    from support.models import Constant

    store = tracking.open_store()
    (run := tracking.Run.start(store, store.experiment_id("a"), "run")).log(metrics={"x": 1}, params={"y": 2})
    logged = tracking.log_model(Constant(1), run)
    store.client.create_registered_model("a")
    store.client.create_model_version("a", logged.artifact_location)
    found = internals.find_version(bare_workspace.mlflow_database, "a", None, "1")
    assert found == (1, logged.artifact_location)
    moved = Workspace(Path(shutil.copytree(bare_workspace.root, tmp_path / "moved")))
    tracking.open_store(moved).client.delete_registered_model("a")
    assert not [line for line in dump(moved.mlflow_database) if str(bare_workspace.root) in line]
    internals.erase(moved.mlflow_database, "logged_models", [logged.model_id])
    internals.erase(moved.mlflow_database, "runs", [run.id])
    left = [line for line in dump(moved.mlflow_database) if run.id in line or logged.model_id in line]
    assert not left


def test_the_ui_is_told_its_store_by_the_names_that_mlflow_reads():
    from mlflow.server import constants

    names = set(internals.ui_variables("uri", "root")) - {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION"}
    assert names <= {value for value in vars(constants).values() if isinstance(value, str)}


def test_a_missing_driver_is_named(bare_workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql+psycopg://ann:s3cret@127.0.0.1:1/mlflow")
    message = run_here("runs", code=2).stderr
    assert 'pip install "psycopg[binary]"' in message
    assert "s3cret" not in message


class Databricks(BaseHTTPRequestHandler):
    """Knows its user and experiments, and answers 503 while `server.outages` lasts."""

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "{}")
        made, status, answer = self.server.experiments, 200, {}
        if self.server.outages:
            self.server.outages -= 1
            status = 503
        elif self.path.endswith("/Me"):
            answer = {"userName": "ann@example.org"}
        elif "/create" in self.path and body["name"].startswith("/"):
            made.append({"experiment_id": "7", "lifecycle_stage": "active", **body})
        elif "/search" in self.path:
            answer = {"experiments": made}
        elif made:
            answer = {"experiment": made[0]}
        else:
            status, answer = 404, {"error_code": "RESOURCE_DOES_NOT_EXIST"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET


@pytest.fixture
def stand_in(bare_workspace):
    with ThreadingHTTPServer(("127.0.0.1", 0), Databricks) as server:
        server.experiments, server.outages, server.url = [], 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_on_databricks_an_experiment_lies_in_its_users_folder(stand_in, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    monkeypatch.setenv("DATABRICKS_HOST", stand_in.url)
    monkeypatch.setenv("DATABRICKS_TOKEN", "token")
    monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")
    store = tracking.open_store()
    assert [store.experiment_id("prices")] == store.experiment_ids("prices") == ["7"]
    assert stand_in.experiments[0]["name"] == "/Users/ann@example.org/prices"


def test_a_run_outlasts_a_restart_of_the_server_but_the_first_contact_does_not_wait(stand_in, monkeypatch):
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time.sleep", waits.append)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", stand_in.url)
    store = tracking.open_store()
    stand_in.outages = 6
    with tracking.explained():
        assert store.experiment_ids() == []
    assert sum(waits) > 60
    waits.clear()
    stand_in.outages = 6
    with pytest.raises(WorthitError, match="Cannot reach the MLflow server"):
        tracking.open_store()
    assert sum(waits) < 5
