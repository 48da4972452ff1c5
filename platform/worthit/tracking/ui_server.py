"""MLflow's UI over the workspace, in one process with no job workers."""

import os

from worthit.tracking import local_store, mlflow_internals
from worthit.tracking.failures import explained
from worthit.tracking.settings import configured_uri
from worthit.workspace import LOOPBACK, LocalServer, Workspace, serve


def start_ui(workspace: Workspace, port: int = 0, host: str = LOOPBACK) -> LocalServer:
    """Starts the server on the workspace's database or the user's. `wait("/health")` returns when it answers."""
    with explained():
        if configured_uri():
            from worthit.tracking.store import open_store

            uri = open_store(workspace).uri
        else:
            uri = local_store.prepare(workspace)
        variables = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    variables |= mlflow_internals.ui_variables(uri, local_store.artifact_root(workspace))
    return LocalServer("MLflow's UI", "worthit.tracking.ui_server", variables, port, host)


if __name__ == "__main__":
    serve(mlflow_internals.ui_app)
