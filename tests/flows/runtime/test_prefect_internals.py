"""Each of these fails if Prefect changes something that `prefect_internals` relies on."""

import asyncio
import contextlib
import inspect
import sqlite3

import httpx
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from support.prefect_api import records
from worthit_flows.runtime import FlowResult, flow, log, prefect_internals


def test_the_address_is_read_afresh_unless_the_caller_has_set_one(monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:1/api")
    assert prefect_internals.api_settings().url == "http://127.0.0.1:1/api"
    with temporary_settings({PREFECT_API_URL: "http://127.0.0.1:2/api"}):
        assert prefect_internals.api_settings().url == "http://127.0.0.1:2/api"


def test_the_last_log_line_has_arrived_when_a_flow_returns_even_in_a_notebook(workspace, prefect_url):
    async def cell():
        return flow("noting")(lambda: log.info("last") or FlowResult())()

    assert "last" in [
        line["message"] for line in records(prefect_url, "logs", asyncio.run(cell()).flow_run_id)
    ]


def test_the_migrated_server_answers_on_routes_both_early_and_late(prefect_url):
    for route in ("flows", "variables"):
        assert httpx.post(f"{prefect_url}/{route}/count", json={}, timeout=60).json() >= 0


def test_every_transaction_takes_the_write_lock_first(tmp_path, monkeypatch):
    from prefect.server.database.configurations import AioSqliteConfiguration as Configuration

    monkeypatch.setattr(Configuration, "begin_transaction", Configuration.begin_transaction)
    configuration = Configuration(connection_url=f"sqlite+aiosqlite:///{tmp_path}/any.db")

    async def write_during_a_transaction():
        engine = await configuration.engine()
        try:
            async with (
                await configuration.session(engine) as session,
                configuration.begin_transaction(session),
            ):
                await session.connection()
                with contextlib.closing(sqlite3.connect(tmp_path / "any.db", timeout=0)) as other:
                    other.execute("BEGIN IMMEDIATE")
        finally:
            await engine.dispose()

    asyncio.run(write_during_a_transaction())
    prefect_internals.lock_before_reading()
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        asyncio.run(write_during_a_transaction())


def test_the_recorder_still_takes_its_interval_by_that_name(monkeypatch):
    from prefect.server.services import task_run_recorder

    assert "flush_every" in inspect.signature(task_run_recorder.consumer).parameters
    assert "flush_every=int(" in inspect.getsource(task_run_recorder.TaskRunRecorder.start)
    monkeypatch.setattr(task_run_recorder, "consumer", dict)
    prefect_internals.record_tasks_promptly()
    assert 0 < task_run_recorder.consumer(flush_every=5)["flush_every"] < 1


def test_the_background_worker_still_takes_its_interval_by_that_name(monkeypatch):
    from prefect.server.api import background_workers

    usual = inspect.signature(background_workers.Worker).parameters["minimum_check_interval"].default
    assert "Worker(docket)" in inspect.getsource(background_workers.background_worker)
    monkeypatch.setattr(background_workers, "Worker", dict)
    prefect_internals.stop_promptly()
    assert background_workers.Worker()["minimum_check_interval"] < usual
