"""Reading and tidying a workspace. These are plain functions, not flows."""

import contextlib
import shutil
import time
from datetime import timedelta
from pathlib import Path
from uuid import UUID

from worthit import tracking
from worthit import workspace as workspaces
from worthit.errors import WorthitError
from worthit_flows.runtime import clear_failures, connected, mark_dead_runs

# What an interrupted sweep or a long run left in order to be resumed.
_RESUMABLE = ("sweeps", "checkpoints", "scratch")


def open_runs() -> "tracking.Store | None":
    """The store, with any dead runs marked as such; None where nothing has run yet."""
    if not tracking.has_store():
        return None
    # Listing and pruning must work when Prefect is down or the disk is full. A later command tries again.
    with contextlib.suppress(WorthitError), clear_failures():
        mark_dead_runs(workspaces.current())
    return tracking.open_store()


def abandoned_work(older_than: timedelta) -> list[Path]:
    """Saved progress that no command has come back for."""
    root, cutoff = workspaces.current().root, time.time() - max(older_than, timedelta(days=1)).total_seconds()
    saved = [path for folder in _RESUMABLE for path in (root / folder).glob("*") if path.is_dir()]
    return [path for path in saved if max(file.stat().st_mtime for file in [path, *path.rglob("*")]) < cutoff]


def prune(store: "tracking.Store", expired: "list[tracking.Expired]", abandoned: list[Path]) -> None:
    """Deletes runs from MLflow and Prefect. Files go first, since Prefect's server needs room to start."""
    for folder in abandoned:
        shutil.rmtree(folder, ignore_errors=True)
    tracking.prune(store, expired)
    flow_run_ids = [UUID(entry.run.flow_run_id) for entry in expired if entry.run.flow_run_id]
    if not flow_run_ids:
        return
    with connected(store.workspace):
        from prefect import get_client
        from prefect.exceptions import ObjectNotFound

        with get_client(sync_client=True) as client:
            for flow_run_id in flow_run_ids:
                with contextlib.suppress(ObjectNotFound):
                    client.delete_flow_run(flow_run_id)
