"""The child process that serves the workspace's Prefect database. Prefect's half-public calls stand only here."""

import asyncio
import contextlib
import os
import sqlite3
from importlib.metadata import version
from pathlib import Path

from worthit import workspace as workspaces
from worthit.storage import write_text
from worthit.workspace import create_database, serve, sqlite_url
from worthit.workspace.guard import App

STANDING_VARIABLE = "WORTHIT_STANDING_SERVER"


def _app() -> App:
    import prefect.server.api.server
    from sqlalchemy.orm import configure_mappers

    api = prefect.server.api
    _prepare_database()
    _lock_before_reading()
    # The first request would otherwise wait for this, and for every router before its own to be built.
    configure_mappers()
    used = (api.flows.router, api.flow_runs.router, api.task_runs.router, api.events.router, api.logs.router)
    api.server.API_ROUTERS = sorted(api.server.API_ROUTERS, key=lambda router: router not in used)
    return api.server.create_app(ephemeral=not os.environ.get(STANDING_VARIABLE))


def _lock_before_reading() -> None:
    """The database has many writers: a server's own services, and the servers of commands that run at once.

    A transaction that reads and then writes fails outright if another wrote in between. One that takes
    the write lock first waits its turn.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration

    begin = AioSqliteConfiguration.begin_transaction
    AioSqliteConfiguration.begin_transaction = lambda self, session, with_for_update=False: begin(
        self, session, True
    )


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
    from prefect.server.database.dependencies import provide_database_interface, temporary_database_interface
    from prefect.settings import PREFECT_SERVER_DATABASE_CONNECTION_URL, temporary_settings

    settings = {PREFECT_SERVER_DATABASE_CONNECTION_URL: sqlite_url(database, "sqlite+aiosqlite")}
    with temporary_settings(settings), temporary_database_interface():
        asyncio.run(provide_database_interface().create_db())


if __name__ == "__main__":
    serve(_app, asks_for_password=True)
