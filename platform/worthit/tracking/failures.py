"""MLflow's failures, as messages."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from worthit import workspace as workspaces
from worthit.errors import InputError, WorthitError
from worthit.tracking.settings import configured_uri, quiet_mlflow
from worthit.workspace import redact

# The packages of drivers and cloud clients whose modules have other names.
_PACKAGES = {
    "botocore": "boto3",
    "psycopg": '"psycopg[binary]"',
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "google": "google-cloud-storage",
    "azure": "azure-storage-blob azure-identity",
}


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure of MLflow or its database into one message that holds no secret."""
    try:
        with quiet_mlflow():
            yield
    except ImportError as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not error.name or not frame.f_globals.get("__name__", "").startswith(("mlflow.", "sqlalchemy.")):
            raise
        module = error.name.partition(".")[0]
        raise InputError(
            f"MLflow at {_where()} needs {error.name}, which is not installed. "
            f"Run: pip install {_PACKAGES.get(module, module)}"
        ) from None
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if library not in ("mlflow", "sqlalchemy", "sqlite3", "requests"):
            raise
        # SQLAlchemy may put a remark about its own workings before the cause.
        lines = str(error).strip().splitlines()
        cause = next((line for line in lines if not line.startswith("(raised as a result of")), "")
        raise WorthitError(redact(f"MLflow at {_where()} failed: {cause}")) from None


def _where() -> str:
    return redact(configured_uri() or str(workspaces.current().mlflow_database))
