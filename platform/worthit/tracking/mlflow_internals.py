"""All that worthit knows of MLflow beyond its public API: its tables, and a few private calls.

Each function says why no public call serves, and has a test in `test_mlflow_internals.py`.
"""

import contextlib
import functools
import sqlite3
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_KEYS = {"runs": "run_uuid", "logged_models": "model_id"}
_ROOT_TAG = "worthit.artifact_root"
_FIRST_SETTINGS = b"""<script>
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = true;
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
</script>"""


def connect(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(database, timeout=60))


def opening_would_migrate(uri: str) -> bool:
    """Whether a database holds another release's tables. MLflow's client changes them unasked, even to read."""
    import sqlalchemy
    from mlflow.store.db import utils

    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    if not {"experiments", "alembic_version"} & set(sqlalchemy.inspect(engine).get_table_names()):
        return False
    is_latest = utils._get_schema_version(engine) == utils._get_latest_schema_revision()
    return not (is_latest and utils._all_tables_exist(engine))


def migrate(uri: str) -> None:
    """Makes or upgrades the tables. `mlflow db upgrade` would keep the file open, which is about to be moved."""
    import sqlalchemy
    from mlflow.store.db import utils

    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    is_new = not sqlalchemy.inspect(engine).get_table_names()
    (utils._initialize_tables if is_new else utils._upgrade_db)(engine)


def schema_revision(database: Path) -> str:
    """Asking MLflow would read all its migration scripts, at every start."""
    with connect(database) as connection:
        return str(connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])


def find_version(database: Path, name: str, alias: str | None, version: str | None) -> tuple[int, str] | None:
    """A version's number, and where its files are. Importing MLflow to ask would be most of the time of `predict`."""
    aliased = "SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias"
    which = f"name = :name AND version = coalesce(:version, ({aliased}))"
    query = f"SELECT version, source FROM model_versions WHERE {which}"
    with connect(database) as connection:
        return connection.execute(query, {"name": name, "alias": alias, "version": version}).fetchone()


def recorded_root(database: Path) -> str | None:
    """The artifact root that the database's paths begin with."""
    with connect(database) as connection:
        query = "SELECT value FROM experiment_tags WHERE key = ? AND experiment_id = 0"
        row = connection.execute(query, [_ROOT_TAG]).fetchone()
    return row[0] if row else None


def relocate(database: Path, root: str) -> None:
    """MLflow stores absolute paths, and has no call to change them. The root changes in one transaction with them."""
    old = recorded_root(database)
    with connect(database) as connection, connection:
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


def erase(database: Path, table: str, ids: list[str]) -> None:
    """Removes `runs` or `logged_models`, with all that refers to them.

    MLflow's client only hides them, and `mlflow gc` would also erase what the user has deleted and may want back.
    """
    with connect(database) as connection, connection:
        connection.execute("CREATE TEMP TABLE erased (id TEXT PRIMARY KEY)")
        connection.executemany("INSERT INTO erased VALUES (?)", [[one] for one in ids])
        referring = connection.execute(
            'SELECT m.name, k."from" FROM sqlite_master m, pragma_foreign_key_list(m.name) k '
            "WHERE m.type = 'table' AND k.\"table\" = ?",
            [table],
        ).fetchall()
        for name, column in [
            *referring,
            ("inputs", "source_id"),
            ("inputs", "destination_id"),
            (table, _KEYS[table]),
        ]:
            connection.execute(f'DELETE FROM "{name}" WHERE "{column}" IN (SELECT id FROM erased)')


def write_run(
    database: Path,
    run_id: str,
    new: tuple[str, str, int] | None,
    metrics: list[tuple[str, int, float]],
    params: dict[str, str],
    tags: dict[str, str],
    status: str | None,
    moment: int,
    replaced: Iterable[str] = (),
) -> str:
    """Logs to a run, which `new` makes from its experiment, name and start, and `status` ends. Gives its artifact URI.

    The metrics in `replaced` lose their earlier points, which no call of MLflow's can do.
    MLflow's client has no call that writes a run whole. Its four calls take many times as long as a quick trial.
    """
    points = [(key, value, moment, step, run_id) for key, step, value in metrics]
    with connect(database) as connection, connection:
        connection.execute("BEGIN IMMEDIATE")
        if new:
            connection.execute(
                "INSERT INTO runs (run_uuid, name, source_type, source_name, entry_point_name, user_id, status, "
                "start_time, source_version, lifecycle_stage, artifact_uri, experiment_id) "
                "SELECT :id, :name, 'UNKNOWN', '', '', 'unknown', 'RUNNING', :start, '', 'active', "
                "artifact_location || '/' || :id || '/artifacts', experiment_id "
                "FROM experiments WHERE experiment_id = :experiment",
                {"id": run_id, **dict(zip(("experiment", "name", "start"), new, strict=True))},
            )
        connection.executemany(
            "DELETE FROM metrics WHERE run_uuid = ? AND key = ?", [(run_id, key) for key in replaced]
        )
        columns = "(key, value, timestamp, step, run_uuid, is_nan) VALUES (?, ?, ?, ?, ?, 0)"
        connection.executemany(f"INSERT OR IGNORE INTO metrics {columns}", points)
        connection.executemany(
            f"INSERT INTO latest_metrics {columns} ON CONFLICT (key, run_uuid) DO UPDATE "
            "SET value = excluded.value, timestamp = excluded.timestamp, step = excluded.step "
            "WHERE excluded.step >= step",
            points,
        )
        for table, texts in (("params", params), ("tags", tags)):
            rows = [(key, value, run_id) for key, value in texts.items()]
            connection.executemany(
                f"INSERT OR REPLACE INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)", rows
            )
        if status:
            connection.execute(
                "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?", [status, moment, run_id]
            )
        return str(
            connection.execute("SELECT artifact_uri FROM runs WHERE run_uuid = ?", [run_id]).fetchone()[0]
        )


def databricks_user(uri: str) -> str | None:
    """Whose credentials MLflow uses. It has no public call for that."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request

    response = http_request(get_databricks_host_creds(uri), "/api/2.0/preview/scim/v2/Me", "GET")
    return response.json().get("userName") if response.ok else None


def serve_cells_as_written() -> None:
    """MLflow's model server lets pandas guess each column's type, whatever the signature says.

    The category None would be missing, and one null would round a column of long ids to floats.
    """
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _replace_request_parsers(server)


@functools.cache
def _replace_request_parsers(server: Any) -> None:
    import pandas as pd
    from mlflow.types.schema import AnyType

    from_csv, from_json = server.parse_csv_input, server.dataframe_from_parsed_json

    def is_raw(schema: Any) -> bool:
        return schema is not None and all(isinstance(kind, AnyType) for kind in schema.input_types())

    # MLflow's own parser goes first, for its answers to bad requests.
    def parse_csv(csv_input: Any, schema: Any = None) -> Any:
        guessed = from_csv(csv_input, schema)
        if not is_raw(schema):
            return guessed
        csv_input.seek(0)
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)

    def parse_json(content: Any, pandas_orient: str, schema: Any = None) -> Any:
        guessed = from_json(content, pandas_orient, schema)
        if not is_raw(schema):
            return guessed
        rows = content if pandas_orient == "records" else content["data"]
        cells = pd.DataFrame(rows, guessed.index, guessed.columns, dtype=object)
        # As text, since checking the signature guesses the types once more.
        return cells.map(lambda cell: str(cell) if isinstance(cell, int) and abs(cell) > 2**53 else cell)

    server.parse_csv_input, server.dataframe_from_parsed_json = parse_csv, parse_json


def ui_variables(uri: str, artifact_root: str) -> dict[str, str]:
    """What `mlflow server` tells its workers. That command cannot be put behind worthit's guards."""
    return {
        "_MLFLOW_SERVER_FILE_STORE": uri,
        "_MLFLOW_SERVER_REGISTRY_STORE": uri,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": artifact_root,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }


def ui_app() -> Any:
    """MLflow's UI without its assistant, which runs programs, talks to outside services, and has no switch."""
    from mlflow.server import app as pages
    from mlflow.server.assistant.api import assistant_router
    from mlflow.server.fastapi_app import create_fastapi_app

    assistant_router.routes.clear()
    pages.after_request(_with_first_settings)
    return create_fastapi_app()


def _with_first_settings(response: Any) -> Any:
    """On a first visit an experiment would open on an empty GenAI page, under the assistant's panel."""
    from flask import request

    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.set_data(response.get_data().replace(b"</head>", _FIRST_SETTINGS + b"</head>"))
    return response
