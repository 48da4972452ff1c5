"""Where a served workspace's pages are, for other commands to find."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from worthit.storage import write_text
from worthit.workspace import Workspace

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
