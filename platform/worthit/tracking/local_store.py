"""The workspace's own MLflow database: made once, migrated after an upgrade, and mended after a move."""

import contextlib
import shutil
import sqlite3
import tempfile
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

from worthit.errors import WorthitError
from worthit.storage import write_text
from worthit.tracking import mlflow_internals as internals
from worthit.workspace import Workspace, copy_database, create_database, sqlite_url

_STAMP = "mlflow-schema"


def artifact_root(workspace: Workspace) -> str:
    return (workspace.root / "artifacts").as_uri()


def is_own_database(workspace: Workspace, uri: str) -> bool:
    scheme, _, path = uri.partition(":///")
    return scheme == "sqlite" and Path(unquote(path)).resolve() == workspace.mlflow_database


def prepare(workspace: Workspace) -> str:
    """Makes the database ready for use, and returns its URI."""
    database, root = workspace.mlflow_database, artifact_root(workspace)
    if not database.exists() or _is_outdated(database) or internals.recorded_root(database) != root:
        with workspace.create().lock("mlflow-store"):
            if not database.exists():
                create_database(database, "mlflow", _create)
                _stamp(database)
            elif _is_outdated(database):
                _upgrade(database)
            internals.relocate(database, root)
    return sqlite_url(database)


def find_model(workspace: Workspace, name: str, separator: str, which: str) -> tuple[int, Path] | None:
    """The number and folder of a version in the workspace, given by alias (@) or number (/). It writes nothing."""
    if not (database := workspace.mlflow_database).exists():
        return None
    alias, number = (which, None) if separator == "@" else (None, which)
    version, source = internals.find_version(database, name, alias, number) or (0, "")
    root = internals.recorded_root(database)
    if not source or not source.startswith(f"{root}/"):
        return None
    return version, workspace.root / "artifacts" / unquote(source.removeprefix(f"{root}/"))


def erase_runs(workspace: Workspace, run_ids: list[str]) -> None:
    """Removes runs in one transaction, and gives their space back."""
    internals.erase(workspace.mlflow_database, "runs", run_ids)
    # This needs free space, and a moment alone. Without it, SQLite reuses the pages.
    with (
        internals.connect(workspace.mlflow_database) as connection,
        contextlib.suppress(sqlite3.OperationalError),
    ):
        connection.execute("VACUUM")


def _is_outdated(database: Path) -> bool:
    """MLflow is asked only when it or the schema has changed, since the answer is slow."""
    with contextlib.suppress(OSError):
        if database.with_name(_STAMP).read_text() == _release_and_schema(database):
            return False
    if internals.opening_would_migrate(sqlite_url(database)):
        return True
    _stamp(database)
    return False


def _stamp(database: Path) -> None:
    # A workspace that cannot be written can still be read.
    with contextlib.suppress(OSError):
        write_text(database.with_name(_STAMP), _release_and_schema(database))


def _release_and_schema(database: Path) -> str:
    return f"{version('mlflow')} {internals.schema_revision(database)}"


def _create(path: Path) -> None:
    from mlflow import MlflowClient

    internals.migrate(sqlite_url(path))
    # Opening it adds the default experiment, which holds the artifact root.
    MlflowClient(sqlite_url(path), sqlite_url(path))


def _upgrade(database: Path) -> None:
    """Migrates a copy, which then replaces the content in one transaction. So a failure changes nothing."""
    backup = database.with_name(f"mlflow-before-{version('mlflow')}.db")
    with tempfile.TemporaryDirectory(dir=database.parent) as folder:
        copy_database(database, before := Path(folder) / "before.db")
        shutil.copyfile(before, migrated := Path(folder) / "migrated.db")
        try:
            internals.migrate(sqlite_url(migrated))
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise WorthitError(
                f"MLflow {version('mlflow')} cannot migrate {database}, which is unchanged: {cause}. "
                "If a newer MLflow has used it, install that one."
            ) from None
        before.replace(backup)
        copy_database(migrated, database)
