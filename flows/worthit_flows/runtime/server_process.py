"""The child process that serves the workspace's Prefect database."""

import contextlib
import os
import sqlite3
from importlib.metadata import version
from pathlib import Path
from uuid import UUID

from worthit import workspace as workspaces
from worthit.storage import write_text
from worthit.workspace import create_database, serve, sqlite_url
from worthit.workspace.guard import App
from worthit_flows.runtime import prefect_internals

STANDING_VARIABLE = "WORTHIT_STANDING_SERVER"


def _app() -> App:
    _prepare_database()
    prefect_internals.lock_before_reading()
    prefect_internals.record_tasks_promptly()
    if not (is_standing := bool(os.environ.get(STANDING_VARIABLE))):
        prefect_internals.stop_promptly()
    return prefect_internals.server_app(with_services=is_standing)


def _prepare_database() -> None:
    """Migrates once for each version of Prefect, rather than at every start."""
    workspace = workspaces.current()
    database = workspace.prefect_database
    stamp = database.with_name("migrated-by")
    with workspace.lock("prefect-store"):
        if not database.exists():
            create_database(database, "prefect", _migrate)
        elif stamp.exists() and stamp.read_text() == version("prefect"):
            return
        else:
            _migrate(database)
        # Servers that start at once would each try to switch, and all but one would find the file locked.
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        write_text(stamp, version("prefect"))


def _migrate(database: Path) -> None:
    prefect_internals.migrate(sqlite_url(database, "sqlite+aiosqlite"))


if __name__ == "__main__":
    serve(_app, asks_for_password=True, warm_up=f"/api/task_runs/{UUID(int=0)}")
