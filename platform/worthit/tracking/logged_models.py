"""Stores a model as one of MLflow's logged models: an output of its run, with that run's dataset and metrics."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from mlflow.entities import LoggedModel, LoggedModelOutput, Metric
from mlflow.entities import Run as MlflowRun
from mlflow.utils.file_utils import local_file_uri_to_path

from worthit.storage import StoredModel
from worthit.tracking import local_store, mlflow_internals
from worthit.tracking.bundles import bundle_for
from worthit.tracking.run import Run
from worthit.tracking.store import Store

# MLflow finds `runs:/<id>/model` by this name.
_NAME = "model"


def log_model(model: StoredModel, run: Run) -> LoggedModel:
    """Stores a model as a pyfunc. It is `models:/<model id>`, and also `runs:/<run id>/model`."""
    from worthit.tracking.pyfunc import save_pyfunc

    client, recorded = run.store.client, run.store.client.get_run(run.id)
    bundle = bundle_for(model, run.store.workspace)
    logged = client.create_logged_model(
        run.experiment_id, _NAME, run.id, params=recorded.data.params, model_type=model.kind
    )
    try:
        with tempfile.TemporaryDirectory() as folder:
            save_pyfunc(model, Path(folder), logged, bundle.requirements)
            client.log_model_artifacts(logged.model_id, folder)
        _add_archive(run.store, logged, bundle.archive)
    except Exception:
        erase_model(run.store, logged.artifact_location)
        raise
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
    _copy_dataset(recorded, run)
    # The run keeps one of two equal points, so this only shows its figures on the model too.
    metrics = [
        Metric(one.key, one.value, one.timestamp, one.step, model_id=logged.model_id)
        for one in recorded.data.to_proto().metrics
    ]
    client.log_batch(run.id, metrics, synchronous=True)
    return client.finalize_logged_model(logged.model_id, "READY")


def erase_model(store: Store, location: str) -> None:
    """Removes the model that is stored there. A team's server only marks it, for its own `mlflow gc`."""
    if folder := folder_in_workspace(store, location):
        shutil.rmtree(folder.parent if folder.name == "artifacts" else folder, ignore_errors=True)
    model_id = location.rstrip("/").split("/")[-2]
    # The models of release 0.1.0 are only files of their runs.
    if model_id.startswith("m-") and store.is_local:
        mlflow_internals.erase(store.workspace.mlflow_database, "logged_models", [model_id])
    elif model_id.startswith("m-"):
        store.client.delete_logged_model(model_id)


def folder_in_workspace(store: Store, location: str) -> Path | None:
    """The folder at an artifact location, if it is this workspace's."""
    is_inside = location.startswith(f"{local_store.artifact_root(store.workspace)}/")
    return Path(local_file_uri_to_path(location)) if is_inside else None


def _add_archive(store: Store, logged: LoggedModel, archive: Path) -> None:
    """In the workspace, all versions share one copy, unless its file system has no hard links."""
    if folder := folder_in_workspace(store, logged.artifact_location):
        with contextlib.suppress(OSError):
            os.link(archive, folder / archive.name)
            return
    store.client.log_model_artifact(logged.model_id, str(archive))


def _copy_dataset(recorded: MlflowRun, run: Run) -> None:
    """From the flow's run, where it is logged or else named by its fingerprint."""
    if recorded.inputs.dataset_inputs:
        return
    parent = recorded.data.tags.get("mlflow.parentRunId")
    source = run.store.client.get_run(parent) if parent else recorded
    if source.inputs.dataset_inputs:
        run.store.client.log_inputs(run.id, source.inputs.dataset_inputs)
    elif fingerprint := source.data.tags.get("worthit.data"):
        options = source.data.params
        run.log_dataset(options.get("data") or options.get("stream") or "data", fingerprint)
