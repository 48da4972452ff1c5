"""Fixtures that make tests of real flows cheap: one Prefect server a worker, and a fresh workspace a test."""

import asyncio
import os
import signal
import tempfile
from pathlib import Path

import pytest

from support.commands import run_here
from worthit import registry
from worthit import workspace as workspaces

# No test may reach the developer's own servers or workspace.
for _name in [name for name in os.environ if name.startswith(("PREFECT_", "MLFLOW_", "WORTHIT_"))]:
    if _name != "WORTHIT_CACHE":
        del os.environ[_name]
_scratch = tempfile.TemporaryDirectory(prefix="worthit-tests-")
os.environ |= {
    "WORTHIT_HOME": f"{_scratch.name}/workspace",
    "PREFECT_HOME": f"{_scratch.name}/prefect",
}
workspaces.keep_offline()
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# They use bash and POSIX signals. On Windows, tests/portability/windows.py runs the commands.
collect_ignore = ["end_to_end"] if os.name == "nt" else []


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    """The API of a real Prefect server that this worker's tests share."""
    from worthit_flows.runtime import standing_server
    from worthit_flows.runtime.prefect_internals import send_records

    home = workspaces.Workspace(tmp_path_factory.mktemp("prefect"))
    with standing_server(home, settings={"WORTHIT_STANDING_SERVER": ""}) as server:
        yield f"{server.url}/api"
        # The log of a test's own Prefect flow may still be on its way.
        asyncio.run(send_records())


@pytest.fixture
def bare_workspace(tmp_path, monkeypatch):
    """A fresh workspace with no configuration, so each command starts its own Prefect server. `tmp_path` is current."""
    monkeypatch.setenv("WORTHIT_HOME", str(tmp_path / "workspace"))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.chdir(tmp_path)
    yield workspaces.current()
    registry.reset()


@pytest.fixture
def workspace(bare_workspace, prefect_url, monkeypatch):
    """A fresh workspace on the shared Prefect server: a flow costs a fraction of a second."""
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    return bare_workspace


@pytest.fixture
def cli(workspace):
    """`cli("train", path, "--json", code=0)` runs a command in this process: `.stdout`, `.stderr`, `.json`."""
    return run_here


@pytest.fixture
def mlflow_client(workspace):
    from worthit import tracking

    return tracking.open_store(workspace).client


@pytest.fixture(scope="session")
def examples():
    """The folder of the manual's example files."""
    return Path(__file__).parents[1] / "docs" / "examples"


@pytest.fixture
def constant_models(monkeypatch):
    """Makes `support.models.Constant` a kind of stored model."""
    from worthit.storage import models

    monkeypatch.setitem(models.KINDS, "constant", "support.models:Constant")
