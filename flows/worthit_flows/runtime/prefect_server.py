"""Which Prefect server a flow reports to.

In order: the one that Prefect's own settings name; the workspace's standing server, while `worthit serve` runs; or
one of this process's own, which ends with it.
"""

import asyncio
import atexit
import os
import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import Timeout

from worthit.errors import InputError, WorthitError
from worthit.storage import write_text
from worthit.workspace import (
    LOOPBACK,
    LocalServer,
    Workspace,
    credentials,
    offline,
    redact,
    sqlite_url,
    user_cache,
)
from worthit_flows.runtime import prefect_internals
from worthit_flows.runtime.server_process import STANDING_VARIABLE

_HEALTH = "/api/health"
_RECORDING_SECONDS = 60
_NAMES_A_SERVER = re.compile(
    rb"PREFECT_API_URL|PREFECT_PROFILES_PATH|tool\.prefect|^\[api\]|^api\.url", re.M | re.I
)
_PROTECTED = " with a password"

_lock = threading.Lock()
_own: dict[Workspace, LocalServer] = {}


def configured_url() -> str | None:
    """From the environment, `.env`, `prefect.toml`, `pyproject.toml` or the active profile, as Prefect reads them."""
    with offline():
        return prefect_internals.api_settings().url or None


def pinned_server() -> dict[str, str]:
    """Variables that keep the choice of server as it is now, for a run in a folder with other settings files."""
    with offline():
        api = prefect_internals.api_settings()
    secrets = {"PREFECT_API_KEY": api.key, "PREFECT_API_AUTH_STRING": api.auth_string}
    return {"PREFECT_API_URL": api.url or ""} | {
        name: one.get_secret_value() for name, one in secrets.items() if one
    }


def flow_run_id() -> str | None:
    """The Prefect flow run that this code is running in, if any."""
    from prefect.context import FlowRunContext

    context = FlowRunContext.get()
    return str(context.flow_run.id) if context and context.flow_run else None


def start_early(workspace: Workspace) -> None:
    """Starts a server if one will be needed, without waiting: it gets ready while this process does its imports."""
    if not (configured_url() if "prefect" in sys.modules else _may_be_configured()):
        _ = _standing_url(workspace) or _own_server(workspace)


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    """Points Prefect's clients at a server that answers."""
    start_early(workspace)
    with offline():
        from prefect import settings

        api = prefect_internals.api_settings()
    url = api.url or _standing_url(workspace) or f"{_own_server(workspace).url}/api"
    updates: dict[Any, Any] = {settings.PREFECT_API_URL: url}
    if api.url:
        updates |= {settings.PREFECT_API_KEY: api.key, settings.PREFECT_API_AUTH_STRING: api.auth_string}
    else:
        # Credentials from the user's Prefect profile are meant for another server.
        updates |= {
            settings.PREFECT_API_KEY: "",
            settings.PREFECT_API_AUTH_STRING: credentials(),
            settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False,
            settings.PREFECT_CLIENT_MAX_RETRIES: 3,
        }
    if own := own_server_at(url):
        # Asking for a token that the server does not use would make it build all its routes first.
        updates[settings.PREFECT_CLIENT_CSRF_SUPPORT_ENABLED] = False
    own_host = LOOPBACK if api.url else urlsplit(url).hostname or LOOPBACK
    with offline(own_host), settings.temporary_settings(updates):
        own.wait(_HEALTH) if own else _require_reachable(url)
        yield


def one_client() -> AbstractContextManager[Any]:
    """One client for the whole block: each new one would load the system's certificates again."""
    from prefect.context import SyncClientContext

    return SyncClientContext()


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


def flush(flow_run_id: str | None, tasks: int) -> None:
    """Waits until the server has stored a flow run's log and tasks, which an exit would lose."""
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL

    # A thread of its own, since a notebook's already has an event loop.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, prefect_internals.send_records()).result()
    if not (tasks and own_server_at(PREFECT_API_URL.value())):
        return
    query = {
        "flow_runs": {"id": {"any_": [flow_run_id]}},
        "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}},
    }
    deadline = time.monotonic() + _RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while (
            client.request("POST", "/task_runs/count", json=query).json() < tasks
            and time.monotonic() < deadline
        ):
            time.sleep(0.01)


@atexit.register
def stop_own_servers() -> None:
    while _own:
        _own.popitem()[1].stop()


def _may_be_configured() -> bool:
    """A guess that needs no import of Prefect. A wrong one costs only time, since `connected` asks Prefect."""
    if (url := os.environ.get("PREFECT_API_URL")) is not None:
        return bool(url)
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    profiles = os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml"
    for file in map(Path, (".env", "prefect.toml", "pyproject.toml", profiles)):
        with suppress(OSError):
            if file.is_file() and _NAMES_A_SERVER.search(file.read_bytes()):
                return True
    return False


def _own_server(workspace: Workspace) -> LocalServer:
    with _lock:
        server = _own.get(workspace)
        if server is None or server.process.poll() is not None or not workspace.root.exists():
            stop_own_servers()
            server = _own[workspace] = _start(
                workspace, {"PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false"}
            )
        return server


def _start(
    workspace: Workspace, settings: Mapping[str, str], port: int = 0, host: str = LOOPBACK
) -> LocalServer:
    home = workspace.create().folder("prefect")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
        "WORTHIT_HOME": str(workspace.root),
        "WORTHIT_CACHE": str(user_cache()),
        "PREFECT_HOME": str(home),
        "PREFECT_LOGGING_SERVER_LEVEL": "ERROR",
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": sqlite_url(workspace.prefect_database, "sqlite+aiosqlite"),
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_UI_API_URL": "/api",
        **({"PREFECT_SERVER_API_AUTH_STRING": secret} if (secret := credentials()) else {}),
        **settings,
    }
    # In a folder of its own, it finds no `.env` or `prefect.toml` that was meant for another server.
    return LocalServer(
        "Prefect's server", "worthit_flows.runtime.server_process", environment, port, host, home
    )


def own_server_at(url: str) -> LocalServer | None:
    return next((server for server in _own.values() if url == f"{server.url}/api"), None)


def is_standing_server(workspace: Workspace, url: str) -> bool:
    with suppress(OSError):
        return _address_file(workspace).read_text().startswith(f"{url}/api")
    return False


def _address_file(workspace: Workspace) -> Path:
    return workspace.root / "prefect" / "server-url"


def _standing_url(workspace: Workspace) -> str | None:
    """The address counts only while its lock is held: a killed server leaves it behind, and so does a copy."""
    try:
        url = _address_file(workspace).read_text()
        with workspace.lock("standing-server").acquire(timeout=0.2):
            _address_file(workspace).unlink(missing_ok=True)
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
            redact(
                f"Cannot reach the Prefect server at {url} ({cause}). Start it, or set PREFECT_API_URL to "
            )
            + "nothing to use the workspace's. `prefect config view` shows where that address is set."
        ) from None
