"""The connection to MLflow: the workspace's database, or the server in MLFLOW_TRACKING_URI."""

import itertools
import os
import re
import socket
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from worthit import workspace as workspaces
from worthit.errors import WorthitError, unknown
from worthit.tracking import local_store
from worthit.tracking.failures import explained
from worthit.tracking.settings import configured_uri
from worthit.workspace import Workspace, file_name, redact

_OURS = "worthit"


@dataclass(frozen=True)
class Store:
    """One MLflow tracking store with its model registry."""

    client: MlflowClient
    uri: str
    workspace: Workspace
    is_local: bool

    def __repr__(self) -> str:
        return f"Store({redact(self.uri)})"

    def experiment_id(self, name: str) -> str:
        """The experiment of this name, made if need be. A deleted one keeps its name, so the next is numbered."""
        for number in itertools.count(1):
            experiment = self._experiment(name if number == 1 else f"{name} ({number})")
            if experiment.lifecycle_stage == "active":
                break
        if _OURS not in experiment.tags:
            self.client.set_experiment_tag(experiment.experiment_id, _OURS, "true")
        return str(experiment.experiment_id)

    def experiment_ids(self, name: str | None = None) -> list[str]:
        """The experiments in which worthit has run: all, or those of one name."""
        found = self.client.search_experiments(filter_string=f"tags.{_OURS} = 'true'", max_results=10_000)
        named = [
            one for one in found if name is None or re.fullmatch(rf"{re.escape(name)}( \(\d+\))?", one.name)
        ]
        if name is not None and not named:
            raise unknown("experiment", name, [experiment.name for experiment in found])
        return [experiment.experiment_id for experiment in named]

    def _experiment(self, name: str) -> Experiment:
        if experiment := self.client.get_experiment_by_name(name):
            return experiment
        # A server chooses where artifacts go. For a bare database, MLflow would choose ./mlruns.
        is_database = self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))
        location = f"{local_store.artifact_root(self.workspace)}/{file_name(name)}" if is_database else None
        tags: Mapping[str, str] = {_OURS: "true", "mlflow.experimentKind": "custom_model_development"}
        with unless_it_exists():
            self.client.create_experiment(name, location, tags)
        return self.client.get_experiment_by_name(name)


def open_store(workspace: Workspace | None = None) -> Store:
    """Connects, or says within seconds why it cannot."""
    workspace = workspace or workspaces.current()
    configured = configured_uri()
    with explained():
        if configured:
            _require_reachable(configured)
        uri = configured or local_store.prepare(workspace)
        registry_uri = (configured and os.environ.get("MLFLOW_REGISTRY_URI")) or uri
        return Store(MlflowClient(uri, registry_uri), uri, workspace, is_local=not configured)


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """For making something that another process may make at the same moment."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _require_reachable(uri: str) -> None:
    url = urlsplit(uri)
    proxied = url.scheme in urllib.request.getproxies() and not urllib.request.proxy_bypass(
        url.hostname or ""
    )
    if url.scheme not in ("http", "https") or proxied:
        return
    try:
        socket.create_connection(
            (url.hostname, url.port or (443 if url.scheme == "https" else 80)), 5
        ).close()
    except OSError as error:
        raise WorthitError(
            f"Cannot reach the MLflow server at {redact(uri)} ({error.strerror or error}). "
            "Start it, or unset MLFLOW_TRACKING_URI to use the workspace."
        ) from None
