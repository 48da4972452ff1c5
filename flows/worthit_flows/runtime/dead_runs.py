"""A killed process cannot end its runs, so the next command does.

Every flow run holds a lock on a note in `running/`. A note that nobody has locked belongs to a dead run.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from worthit import registry, tracking
from worthit.hooks import RunEvent
from worthit.storage import write_text
from worthit.workspace import Workspace
from worthit_flows.runtime.failures import show_cause
from worthit_flows.runtime.prefect_server import connected

DIED = "The process that ran this flow died."
_NOTE_VERSION = 1


@dataclass
class Attempt:
    """`id` tags the run in both MLflow and Prefect. It is `closed` once both have been told how it ended."""

    id: str
    flow: str
    name: str | None
    store: str
    adopted_flow_run: str | None = None
    announced: bool = False
    closed: bool = False

    @property
    def tag(self) -> str:
        return f"attempt:{self.id}"


@contextmanager
def attempting(workspace: Workspace, flow: str, name: str | None, adopted: str | None) -> Iterator[Attempt]:
    attempt = Attempt(secrets.token_hex(6), flow, name, _store_id(), adopted)
    note = workspace.folder("running") / f"{attempt.id}.json"
    try:
        with FileLock(note.with_suffix(".lock")):
            _write(note, attempt)
            try:
                yield attempt
            finally:
                # The failure that leaves it open is announced by the flow itself.
                attempt.announced = True
                note.unlink(missing_ok=True) if attempt.closed else _write(note, attempt)
    finally:
        _remove_lock(note)


def is_unmarked(state: Any) -> bool:
    """Whether the state of a run whose process is gone has yet to say so. Prefect's runner tells only Prefect."""
    return not state.is_final() or (state.is_crashed() and (state.message or "").startswith("Process exited"))


def mark_dead_runs(workspace: Workspace) -> None:
    """Marks dead runs as killed in MLflow and crashed in Prefect, and tells the run-finished hooks."""
    for note in sorted((workspace.root / "running").glob("[!.]*.json")):
        try:
            with FileLock(note.with_suffix(".lock"), timeout=0):
                content = json.loads(note.read_text(encoding="utf-8"))
                if content.pop("version") == _NOTE_VERSION and content["store"] == _store_id():
                    _mark(workspace, Attempt(**content))
                    note.unlink()
            _remove_lock(note)
        except (Timeout, FileNotFoundError, PermissionError):
            continue


def _mark(workspace: Workspace, attempt: Attempt) -> None:
    run_id = tracking.mark_dead(tracking.open_store(workspace), attempt.id, DIED)
    with connected(workspace):
        flow_run_id = _crash(attempt)
    if not attempt.announced:
        registry.announce(RunEvent(attempt.flow, "failed", attempt.name, flow_run_id, run_id, DIED))


def _crash(attempt: Attempt) -> str | None:
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
    from prefect.states import Crashed

    adopted = attempt.adopted_flow_run
    ours = FlowRunFilter(id={"any_": [adopted]}) if adopted else FlowRunFilter(tags={"all_": [attempt.tag]})
    unfinished = TaskRunFilter(state={"type": {"any_": ["PENDING", "RUNNING"]}})
    with get_client(sync_client=True) as client:
        for flow_run in client.read_flow_runs(flow_run_filter=ours):
            for task_run in client.read_task_runs(flow_run_filter=ours, task_run_filter=unfinished):
                client.set_task_run_state(task_run.id, Crashed(message=DIED), force=True)
            if is_unmarked(state := flow_run.state):
                message = f"{DIED} {state.message}" if state.is_crashed() else DIED
                client.set_flow_run_state(flow_run.id, Crashed(message=message), force=True)
                show_cause(client, flow_run, DIED)
            return str(flow_run.id)
    return None


def _store_id() -> str:
    """A run can be ended only in the MLflow store that holds it."""
    return hashlib.sha256(os.environ.get("MLFLOW_TRACKING_URI", "").encode()).hexdigest()[:12]


def _write(note: Path, attempt: Attempt) -> None:
    write_text(note, json.dumps({"version": _NOTE_VERSION, **asdict(attempt)}))


def _remove_lock(note: Path) -> None:
    """Only once it is released: Windows deletes no file that is open."""
    if not note.exists():
        with suppress(OSError):
            note.with_suffix(".lock").unlink()
