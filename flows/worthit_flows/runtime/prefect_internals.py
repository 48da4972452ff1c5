"""All that worthit knows of Prefect beyond its public API.

Each function says why no public call serves, and has a test in `test_prefect_internals.py`.
"""

import asyncio
from collections.abc import Awaitable
from datetime import timedelta
from functools import partial
from typing import Any

_SENDING_SECONDS = 60
_BATCH_SECONDS, _POLL_SECONDS = 0.1, 0.025


def api_settings() -> Any:
    """The server's address and credentials. Prefect keeps what it read on import, and the caller may have moved on."""
    from prefect import context

    current = context.get_settings_context()
    return (
        type(current.settings.api)() if current is context.GLOBAL_SETTINGS_CONTEXT else current.settings.api
    )


async def send_records() -> None:
    """Task runs and log lines are sent in the background, and nothing public waits for them."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    sending: list[Awaitable[Any]] = [
        one.drain_all(timeout=_SENDING_SECONDS) for one in (EventsWorker, APILogWorker)
    ]
    await asyncio.gather(*sending)


def migrate(url: str) -> None:
    """`prefect server database upgrade` would import everything again, in another process."""
    from prefect.server.database.dependencies import provide_database_interface, temporary_database_interface
    from prefect.settings import PREFECT_SERVER_DATABASE_CONNECTION_URL, temporary_settings

    with temporary_settings({PREFECT_SERVER_DATABASE_CONNECTION_URL: url}), temporary_database_interface():
        asyncio.run(provide_database_interface().create_db())


def server_app(with_services: bool) -> Any:
    """`prefect server start` takes twice as long, and cannot be put behind worthit's guards."""
    from prefect.server import api
    from prefect.server.api import server
    from sqlalchemy.orm import configure_mappers

    # The first request would otherwise wait for this, and for every router before its own to be built.
    configure_mappers()
    used = (api.flows, api.flow_runs, api.admin, api.events, api.logs, api.artifacts, api.task_runs)
    first = [one.router for one in used]
    server.API_ROUTERS = [*first, *(router for router in server.API_ROUTERS if router not in first)]
    return server.create_app(ephemeral=not with_services)


def lock_before_reading() -> None:
    """The database has many writers: a server's own services, and the servers of commands that run at once.

    A transaction that reads and then writes fails outright if another wrote in between. One that takes
    the write lock first waits its turn. Prefect has no setting for that.
    """
    from prefect.server.database.configurations import AioSqliteConfiguration

    begin = AioSqliteConfiguration.begin_transaction
    AioSqliteConfiguration.begin_transaction = lambda self, session, with_for_update=False: begin(
        self, session, True
    )


def record_tasks_promptly() -> None:
    """Task runs are stored in batches, which is several times cheaper. A command waits for the last one at its end.

    Prefect rounds its setting for the time between two batches down to whole seconds.
    """
    from prefect.server.services import task_run_recorder

    consumer = task_run_recorder.consumer
    task_run_recorder.consumer = lambda **options: consumer(**options | {"flush_every": _BATCH_SECONDS})


def stop_promptly() -> None:
    """A server's stop waits until its background worker next looks for work. Prefect has no setting for that time."""
    from prefect.server.api import background_workers

    interval = timedelta(seconds=_POLL_SECONDS)
    background_workers.Worker = partial(background_workers.Worker, minimum_check_interval=interval)
