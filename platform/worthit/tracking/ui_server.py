"""What a process needs to serve MLflow's UI over the workspace, with no job workers."""

import os
from functools import cache
from typing import TYPE_CHECKING

from worthit.tracking import local_store, mlflow_internals
from worthit.tracking.failures import explained
from worthit.tracking.settings import configured_uri
from worthit.workspace import Workspace, credentials, environment

if TYPE_CHECKING:
    from worthit.tracking.store import Store

_URI_VARIABLE = "WORTHIT_UI_STORE"
# MLflow refuses its own pages' requests under any name but localhost. worthit's guards stand before it, and let in
# only the server's own pages, with the password.
_ANY_NAME = {"MLFLOW_SERVER_ALLOWED_HOSTS": "*", "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS": "*"}


def ui_environment(workspace: Workspace) -> dict[str, str]:
    """For a server on the workspace's database or the user's."""
    with explained():
        if configured_uri():
            from worthit.tracking.store import open_store

            uri = open_store(workspace).uri
        else:
            uri = local_store.prepare(workspace)
        variables = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    variables |= mlflow_internals.ui_variables(uri, local_store.artifact_root(workspace))
    return (_ANY_NAME if credentials() else {}) | variables | {_URI_VARIABLE: uri}


@cache
def ui_store() -> "Store":
    """Within that server, the store that it shows."""
    from worthit.tracking.store import open_store

    with environment({"MLFLOW_TRACKING_URI": os.environ[_URI_VARIABLE]}):
        return open_store()
