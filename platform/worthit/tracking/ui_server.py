"""MLflow's UI over the workspace, in one process with no job workers."""

import os
from typing import Any

from worthit.tracking import local_store
from worthit.workspace import LOOPBACK, LocalServer, Workspace, serve
from worthit.workspace.guard import App


def start_ui(
    workspace: Workspace, database_uri: str | None = None, port: int = 0, host: str = LOOPBACK
) -> LocalServer:
    """Starts the server on the workspace's database or another. `wait("/health")` returns when it answers."""
    uri = database_uri or local_store.prepare(workspace)
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"} | {
        # What `mlflow server` tells its own workers.
        "_MLFLOW_SERVER_FILE_STORE": uri,
        "_MLFLOW_SERVER_REGISTRY_STORE": uri,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": local_store.artifact_root(workspace),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return LocalServer("MLflow's UI", "worthit.tracking.ui_server", environment, port, host)


def _app() -> App:
    from mlflow.server import app as pages
    from mlflow.server.assistant.api import assistant_router
    from mlflow.server.fastapi_app import create_fastapi_app

    # MLflow's assistant runs programs and talks to outside services, and has no switch.
    assistant_router.routes.clear()
    pages.after_request(_without_assistant_panel)
    return create_fastapi_app()


def _without_assistant_panel(response: Any) -> Any:
    """On a first visit the panel opens by itself, over the curves."""
    from flask import request

    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        seen = b'<script>localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = true</script>'
        response.set_data(response.get_data().replace(b"</head>", seen + b"</head>"))
    return response


if __name__ == "__main__":
    serve(_app)
