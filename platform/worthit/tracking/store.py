"""The connection to MLflow: the workspace's database, or the server in MLFLOW_TRACKING_URI."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from worthit import workspace as workspaces
from worthit.errors import InputError, WorthitError, unknown
from worthit.tracking import local_store, mlflow_internals
from worthit.tracking.failures import explained
from worthit.tracking.settings import configured_uri, failing_fast
from worthit.workspace import Workspace, file_name, redact

_OURS = "worthit"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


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
        if self.uri.startswith("databricks"):
            name = f"{_databricks_folder(self.uri)}/{name}"
        for number in itertools.count(1):
            experiment = self._experiment(name if number == 1 else f"{name} ({number})")
            if experiment.lifecycle_stage == "active":
                break
        if _OURS not in experiment.tags:
            self.tag_experiment(experiment.experiment_id, _OURS, "true")
        return str(experiment.experiment_id)

    def tag_experiment(self, experiment_id: str, key: str, value: str) -> None:
        despite_a_rival(lambda: self.client.set_experiment_tag(experiment_id, key, value))

    def experiment_ids(self, name: str | None = None) -> list[str]:
        """The experiments in which worthit has run: all, or those of one name."""
        found = self.client.search_experiments(filter_string=f"tags.{_OURS} = 'true'", max_results=10_000)
        pattern = rf"(/.*/)?{re.escape(name or '')}( \(\d+\))?"
        named = [one for one in found if name is None or re.fullmatch(pattern, one.name)]
        if name is not None and not named:
            raise unknown("experiment", name, [experiment.name for experiment in found])
        return [experiment.experiment_id for experiment in named]

    def _experiment(self, name: str) -> Experiment:
        if experiment := self.client.get_experiment_by_name(name):
            return experiment
        # A server chooses where artifacts go. For a bare database, MLflow would choose ./mlruns.
        is_database = self.uri.startswith(_DATABASES)
        location = f"{local_store.artifact_root(self.workspace)}/{file_name(name)}" if is_database else None
        tags: Mapping[str, str] = {_OURS: "true", "mlflow.experimentKind": "custom_model_development"}
        with unless_it_exists():
            self.client.create_experiment(name, location, tags)
        return self.client.get_experiment_by_name(name)


def open_store(workspace: Workspace | None = None) -> Store:
    """Connects, or says within seconds why it cannot."""
    workspace = workspace or workspaces.current()
    uri = configured_uri()
    with explained():
        if not uri or local_store.is_own_database(workspace, uri):
            uri = local_store.prepare(workspace)
            return Store(MlflowClient(uri, uri), uri, workspace, is_local=True)
        registry_uri = os.environ.get("MLFLOW_REGISTRY_URI") or uri
        for database in (one for one in {uri, registry_uri} if one.startswith(_DATABASES)):
            _require_current(database)
        client = MlflowClient(uri, registry_uri)
        if not uri.startswith(_DATABASES):
            _require_reachable(client, uri)
        return Store(client, uri, workspace, is_local=False)


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """For making something that another process may make at the same moment."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def despite_a_rival(write: Callable[[], object]) -> None:
    """For a dataset or an experiment's tag, which MLflow looks for and then inserts, so that two processes collide."""
    try:
        write()
    except MlflowException as error:
        if error.error_code != "BAD_REQUEST":
            raise
        write()


def _require_current(database: str) -> None:
    """Others may use it with their own release of MLflow, which a migration would lock out."""
    if (
        database.startswith("sqlite")
        and not Path(unquote(database.partition(":///")[2]).partition("?")[0]).exists()
    ):
        return
    if mlflow_internals.opening_would_migrate(database):
        raise InputError(
            f"The database {redact(database)} has the schema of another release of MLflow than {version('mlflow')}, "
            "and worthit does not migrate what is not the workspace's. Point MLFLOW_TRACKING_URI at its tracking "
            "server, or have its owner back it up and run `mlflow db upgrade`."
        )


def _require_reachable(client: MlflowClient, uri: str) -> None:
    try:
        with failing_fast():
            client.search_experiments(max_results=1)
    except MlflowException as error:
        if error.error_code != "INTERNAL_ERROR":
            raise
        root: BaseException = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        reason = str(root).partition("\n")[0]
        raise WorthitError(
            redact(f"Cannot reach the MLflow server at {uri} ({reason}). ")
            + "Start it, or unset MLFLOW_TRACKING_URI to use the workspace."
        ) from None


@cache
def _databricks_folder(uri: str) -> str:
    """Databricks names an experiment by its path."""
    user = mlflow_internals.databricks_user(uri)
    return f"/Users/{user}" if user else "/Shared"
