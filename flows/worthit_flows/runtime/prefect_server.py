"""Which Prefect server a flow reports to.

In order: the one in PREFECT_API_URL; the workspace's standing server, while `worthit serve` runs; or one of this
process's own, which ends with it.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit
from uuid import UUID

from filelock import Timeout

from worthit.errors import InputError, WorthitError
from worthit.storage import write_text
from worthit.workspace import LOOPBACK, LocalServer, Workspace, credentials, keep_offline, redact, sqlite_url
from worthit_flows.runtime.server_process import STANDING_VARIABLE

_HEALTH = "/api/health"
_RECORDING_SECONDS = 60
_PROTECTED = " with a password"

_lock = threading.Lock()
_own: dict[Workspace, LocalServer] = {}


def configured_url() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def start_early(workspace: Workspace) -> str:
    """The API's URL, without waiting: a new server gets ready while this process does its own imports."""
    if url := configured_url() or _standing_url(workspace):
        return url
    with _lock:
        server = _own.get(workspace)
        if server is None or server.process.poll() is not None or not workspace.root.exists():
            stop_own_servers()
            server = _own[workspace] = _start(
                workspace, {"PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false"}
            )
        return f"{server.url}/api"


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    """Points Prefect's clients at a server that answers. It keeps none open, so a fork inherits no connection."""
    url = start_early(workspace)
    _import_prefect(workspace)
    from prefect import settings

    updates = {settings.PREFECT_API_URL: url, settings.PREFECT_CLIENT_MAX_RETRIES: 3}
    if not configured_url():
        # Credentials from the user's Prefect profile are meant for another server.
        updates |= {settings.PREFECT_API_KEY: "", settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False}
        if secret := credentials():
            updates[settings.PREFECT_API_AUTH_STRING] = secret
            keep_offline(urlsplit(url).hostname or LOOPBACK)
    if _own_server(url):
        # Asking for a token that the server does not use would make it build all its routes first.
        updates[settings.PREFECT_CLIENT_CSRF_SUPPORT_ENABLED] = False
    with settings.temporary_settings(updates):
        if server := _own_server(url):
            server.wait(_HEALTH)
        else:
            _require_reachable(url)
        yield


@contextmanager
def standing_server(
    workspace: Workspace, port: int = 0, settings: Mapping[str, str] | None = None, host: str = LOOPBACK
) -> Iterator[LocalServer]:
    """A full server, with scheduler and UI, which other commands in this workspace use while the block lasts."""
    try:
        claim = workspace.create().lock("standing-server").acquire(timeout=2)
    except Timeout:
        raise InputError(f"The workspace {workspace.root} is already being served.") from None
    with claim:
        address = workspace.folder("prefect") / "server-url"
        address.unlink(missing_ok=True)
        server = _start(workspace, {STANDING_VARIABLE: "1", **(settings or {})}, port, host)
        try:
            server.wait(_HEALTH)
            write_text(address, f"{server.url}/api{_PROTECTED * bool(credentials())}")
            yield server
        finally:
            address.unlink(missing_ok=True)
            server.stop()


def _import_prefect(workspace: Workspace) -> None:
    """Prefect reads its settings once, on import."""
    if "prefect" not in sys.modules:
        keep_offline()
        # A failure is reported once, by the command, and without the secrets that a traceback may hold.
        if os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL") == "CRITICAL":
            # Prefect's handler would also print all that Dask logs.
            os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")
        if not configured_url():
            os.environ.setdefault("PREFECT_HOME", str(workspace.folder("prefect")))
    import prefect.flow_engine
    import prefect.task_engine  # noqa: F401


def settle(flow_run_id: str, tasks: int) -> None:
    """Waits until the server has stored a flow run's tasks: they travel as events, which an exit would lose."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.events.worker import EventsWorker
    from prefect.settings import PREFECT_API_URL

    # In a thread with a running event loop, as in a notebook, this would return a coroutine and not wait.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(EventsWorker.drain_all, timeout=_RECORDING_SECONDS).result()
    if not _own_server(PREFECT_API_URL.value()):
        return
    query = {
        "flow_runs": FlowRunFilter(id={"any_": [UUID(flow_run_id)]}).model_dump(
            mode="json", exclude_unset=True
        ),
        "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}},
    }
    deadline = time.monotonic() + _RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while (
            client.request("POST", "/task_runs/count", json=query).json() < tasks
            and time.monotonic() < deadline
        ):
            time.sleep(0.03)


@atexit.register
def stop_own_servers() -> None:
    while _own:
        _own.popitem()[1].stop()


def _start(
    workspace: Workspace, settings: Mapping[str, str], port: int = 0, host: str = LOOPBACK
) -> LocalServer:
    home = workspace.create().folder("prefect")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
        "WORTHIT_HOME": str(workspace.root),
        "PREFECT_HOME": str(home),
        "PREFECT_LOGGING_SERVER_LEVEL": "ERROR",
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": sqlite_url(workspace.prefect_database, "sqlite+aiosqlite"),
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        "PREFECT_UI_API_URL": "/api",
        **({"PREFECT_SERVER_API_AUTH_STRING": secret} if (secret := credentials()) else {}),
        **settings,
    }
    return LocalServer("Prefect's server", "worthit_flows.runtime.server_process", environment, port, host)


def _own_server(url: str) -> LocalServer | None:
    return next((server for server in _own.values() if url == f"{server.url}/api"), None)


def _standing_url(workspace: Workspace) -> str | None:
    """The address counts only while its lock is held: a killed server leaves it behind, and so does a copy."""
    try:
        url = (workspace.root / "prefect" / "server-url").read_text()
        with workspace.lock("standing-server").acquire(timeout=0.2):
            (workspace.root / "prefect" / "server-url").unlink(missing_ok=True)
    except Timeout:
        # A command without the password starts a server of its own, on the same database.
        return url.removesuffix(_PROTECTED) if credentials() or not url.endswith(_PROTECTED) else None
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        pass
    return None


def _require_reachable(url: str) -> None:
    from prefect import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    try:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}), get_client(sync_client=True) as client:
            client.hello()
    except Exception as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise WorthitError(
            redact(f"Cannot reach the Prefect server at {url} ({cause}). Start it, or unset PREFECT_API_URL.")
        ) from None
