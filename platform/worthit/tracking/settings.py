"""What MLflow must be told, and where it is."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import quote, urlencode, urlsplit

from worthit.workspace import current, environment, offline, public_url

USUAL_UI_PORT = 5000
# Without this in a link, a fresh browser is shown MLflow's GenAI view.
VIEW = {"workflowType": "machine_learning"}

_QUICK_TO_FAIL = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
_QUIET = {
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Within the block MLflow prints nothing, unless the user has asked it to, and does not call home."""
    with offline(), _unless_set(_QUIET):
        yield


def failing_fast() -> AbstractContextManager[None]:
    """Within the block a server is given up on in seconds. Otherwise MLflow retries for minutes, over a restart."""
    return _unless_set(_QUICK_TO_FAIL)


def _unless_set(defaults: dict[str, str]) -> AbstractContextManager[None]:
    return environment({name: os.environ.get(name, value) for name, value in defaults.items()})


def configured_uri() -> str | None:
    """The user's own tracking server or database, if there is one."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def configured_ui() -> str | None:
    """The address of the user's own tracking server, without credentials. A database has none."""
    uri = configured_uri()
    return public_url(uri) if uri and urlsplit(uri).scheme in ("http", "https") else None


def front_page(server_url: str) -> str:
    return f"{server_url.rstrip('/')}/#/experiments?{urlencode(VIEW)}"


def runs_page(server_url: str, experiment_id: str) -> str:
    return f"{server_url.rstrip('/')}/#/experiments/{experiment_id}/runs?{urlencode(VIEW)}"


def model_page(server_url: str, name: str) -> str:
    return f"{server_url.rstrip('/')}/#/models/{quote(name, safe='')}?{urlencode(VIEW)}"


def run_page(server_url: str, experiment_id: str, run_id: str, artifact: str | None = None) -> str:
    page = f"{server_url.rstrip('/')}/#/experiments/{experiment_id}/runs/{run_id}"
    return f"{page}{f'/artifacts/{artifact}' if artifact else ''}?{urlencode(VIEW)}"


def has_store() -> bool:
    """Whether there is anything to read. A command that only reads must not leave a new workspace behind."""
    return bool(configured_uri()) or current().mlflow_database.exists()
