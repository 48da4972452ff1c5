"""The workspace's own MLflow database: made once, and mended when the workspace has moved."""

import contextlib
import sqlite3
from pathlib import Path
from urllib.parse import unquote

from worthit.workspace import Workspace, create_database, sqlite_url

# MLflow stores absolute paths, in these columns.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_ROOT_TAG = "worthit.artifact_root"


def artifact_root(workspace: Workspace) -> str:
    return (workspace.root / "artifacts").as_uri()


def prepare(workspace: Workspace) -> str:
    """Makes the database ready for use, and returns its URI."""
    database = workspace.mlflow_database
    if not database.exists() or _recorded_root(database) != artifact_root(workspace):
        with workspace.create().lock("mlflow-store"):
            if not database.exists():
                create_database(database, "mlflow", _migrate)
            _relocate(database, artifact_root(workspace))
    return sqlite_url(database)


def model_folder(workspace: Workspace, name: str, separator: str, which: str) -> Path | None:
    """Where a version, given by alias (@) or number (/), lies in the workspace. It writes nothing."""
    if not workspace.mlflow_database.exists():
        return None
    aliased = "(SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :which)"
    version = aliased if separator == "@" else ":which"
    query = f"SELECT source FROM model_versions WHERE name = :name AND version = {version}"
    with _connected(workspace.mlflow_database) as connection:
        found = connection.execute(query, {"name": name, "which": which}).fetchone()
    root = f"{_recorded_root(workspace.mlflow_database)}/"
    if not found or not found[0].startswith(root):
        return None
    return workspace.root / "artifacts" / unquote(found[0].removeprefix(root))


def erase_runs(workspace: Workspace, run_ids: list[str]) -> None:
    """Removes runs in one transaction, and gives their space back. MLflow's client can only hide them."""
    with _connected(workspace.mlflow_database) as connection:
        with connection:
            connection.execute("CREATE TEMP TABLE erased (id TEXT PRIMARY KEY)")
            connection.executemany("INSERT INTO erased VALUES (?)", [[run_id] for run_id in run_ids])
            referring = connection.execute(
                'SELECT m.name, k."from" FROM sqlite_master m, pragma_foreign_key_list(m.name) k '
                "WHERE m.type = 'table' AND k.\"table\" = 'runs'"
            ).fetchall()
            for table, column in [*referring, ("runs", "run_uuid")]:
                connection.execute(f'DELETE FROM "{table}" WHERE "{column}" IN (SELECT id FROM erased)')
        # This needs free space, and a moment alone. Without it, SQLite reuses the pages.
        with contextlib.suppress(sqlite3.OperationalError):
            connection.execute("VACUUM")


def _migrate(path: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(sqlite_url(path), path.parent.as_uri()).engine.dispose()


def _connected(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(database, timeout=60))


def _recorded_root(database: Path) -> str | None:
    with _connected(database) as connection:
        query = "SELECT value FROM experiment_tags WHERE key = ? AND experiment_id = 0"
        row = connection.execute(query, [_ROOT_TAG]).fetchone()
    return row[0] if row else None


def _relocate(database: Path, root: str) -> None:
    """The root is recorded in the database itself, so that it changes in one transaction with the paths."""
    old = _recorded_root(database)
    with _connected(database) as connection, connection:
        for table, column in _PATH_COLUMNS if old else ():
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": f"{old}/", "new": f"{root}/"},
            )
        connection.execute(
            "UPDATE experiments SET artifact_location = ? WHERE experiment_id = 0", [f"{root}/0"]
        )
        connection.execute(
            "INSERT OR REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, 0)",
            [_ROOT_TAG, root],
        )
