"""Where a served workspace's pages are, for other commands to find."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from worthit.storage import write_text
from worthit.workspace import LOOPBACK, Workspace, public_url, url_of
from worthit_flows.runtime.prefect_server import configured_url, is_standing_server, own_server_at

_VERSION = 1


@dataclass(frozen=True)
class Addresses:
    """The two UIs, without any credentials."""

    prefect: str
    mlflow: str | None


def serving_lock(workspace: Workspace) -> FileLock:
    return workspace.lock("serving")


def address_file(workspace: Workspace) -> Path:
    return workspace.root / "serving.json"


def publish(workspace: Workspace, addresses: Addresses) -> None:
    write_text(address_file(workspace), json.dumps({"version": _VERSION, **asdict(addresses)}))


def served_at(workspace: Workspace) -> Addresses | None:
    """None unless the lock is held, since a killed installation leaves its file. While one starts, it is empty."""
    try:
        content = json.loads(address_file(workspace).read_text(encoding="utf-8"))
        with serving_lock(workspace).acquire(timeout=0):
            return None
    except Timeout:
        return Addresses(**content) if content.pop("version") == _VERSION else None
    except (OSError, ValueError):
        return None


def prefect_ui(workspace: Workspace) -> str | None:
    """The UI of `worthit serve`, or of the user's own server. The server that a command starts has none."""
    if served := served_at(workspace):
        # Behind a password, Prefect's older UI answers a link to a run with "not found" in place of its login.
        names = served.prefect, url_of(LOOPBACK, urlsplit(served.prefect).port or 0)
        return served.prefect + "/v2" * any(is_standing_server(workspace, url) for url in names)
    url = configured_url()
    return configured_ui(url) if url and not own_server_at(url) else None


def configured_ui(api_url: str) -> str:
    from prefect.settings import get_current_settings

    return public_url(get_current_settings().ui_url or api_url).removesuffix("/api")


def flow_run_page(prefect_url: str, flow_run_id: str) -> str:
    return f"{prefect_url.rstrip('/')}/runs/flow-run/{flow_run_id}"
