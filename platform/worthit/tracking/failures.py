"""MLflow's failures, as messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from worthit import workspace as workspaces
from worthit.errors import WorthitError
from worthit.tracking.settings import configured_uri
from worthit.workspace import redact


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure of MLflow or its database into one message that holds no secret."""
    try:
        yield
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if library not in ("mlflow", "sqlalchemy", "sqlite3", "requests"):
            raise
        where = configured_uri() or workspaces.current().mlflow_database
        # SQLAlchemy may put a remark about its own workings before the cause.
        lines = str(error).strip().splitlines()
        cause = next((line for line in lines if not line.startswith("(raised as a result of")), "")
        raise WorthitError(redact(f"MLflow at {where} failed: {cause}")) from None
