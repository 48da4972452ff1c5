"""What MLflow must be told before it is imported."""

import os

from worthit.workspace import current, keep_offline

# MLflow's own defaults retry an unreachable server for four minutes.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def configure_mlflow() -> None:
    keep_offline()
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def configured_uri() -> str | None:
    """The user's own tracking server or database, if there is one."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def has_store() -> bool:
    """Whether there is anything to read. A command that only reads must not leave a new workspace behind."""
    return bool(configured_uri()) or current().mlflow_database.exists()
