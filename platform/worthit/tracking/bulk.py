"""Writes a trial's run whole. In the workspace's own database that is one transaction."""

import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from worthit.tracking import local_store, mlflow_internals
from worthit.tracking.run import LogBatch, Run, Status, as_text, now, safe_key


def child_of(parent: Run, name: str, seconds_ago: float, **content: Any) -> Run:
    """A new run, dated back. `content` is as for `add_to`."""
    if not parent.store.is_local:
        add_to(run := parent.child(name, None, seconds_ago), **content)
        return run
    run, name = Run(parent.store, uuid.uuid4().hex, parent.experiment_id), as_text(name)[:250]
    content["tags"] = {**content["tags"], "mlflow.parentRunId": parent.id, "mlflow.runName": name}
    add_to(run, new=(run.experiment_id, name, now() - round(1000 * seconds_ago)), **content)
    return run


def add_to(
    run: Run,
    status: Status | None = None,
    texts: Mapping[str, str] | None = None,
    new: tuple[str, str, int] | None = None,
    **content: Any,
) -> None:
    """Logs `content` as `Run.log` does, stores `texts` as artifacts and, given a status, ends the run.

    In the workspace's database, the curves with which a run ends replace what it had of them.
    """
    remaining, workspace = dict(texts or {}), run.store.workspace
    if run.store.is_local:
        batch, root = LogBatch.of(**content), f"{local_store.artifact_root(workspace)}/"
        replaced = map(safe_key, content.get("curves", ())) if status else ()
        uri = mlflow_internals.write_run(
            workspace.mlflow_database, run.id, new, *batch, status, now(), replaced
        )
        while remaining and uri.startswith(root):
            name, text = remaining.popitem()
            (folder := workspace.root / "artifacts" / unquote(uri.removeprefix(root))).mkdir(
                parents=True, exist_ok=True
            )
            (folder / name).write_text(text, encoding="utf-8")
    else:
        run.log(**content)
    for name, text in remaining.items():
        run.log_text(name, text)
    if status and not run.store.is_local:
        run.end(status)
