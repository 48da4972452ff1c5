"""Starts the UI in a process of its own, for `worthit ui` and `worthit serve`."""

from worthit import tracking
from worthit.workspace import HOME_VARIABLE, LOOPBACK, LocalServer, Workspace


def start_ui(workspace: Workspace, port: int = 0, host: str = LOOPBACK) -> LocalServer:
    """Starts the server on the workspace's database or the user's. `wait("/health")` returns when it answers."""
    variables = tracking.ui_environment(workspace) | {HOME_VARIABLE: str(workspace.root)}
    return LocalServer("MLflow's UI", "worthit_flows.ui.ui_server", variables, port, host)
