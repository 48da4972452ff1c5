"""Loads a registered model. From the workspace it does so without importing MLflow, which takes seconds."""

from typing import Any

from worthit import workspace
from worthit.errors import InputError
from worthit.storage import load_model
from worthit.tracking import local_store
from worthit.tracking.failures import explained
from worthit.tracking.references import INSIDE_PYFUNC, parse_reference
from worthit.tracking.settings import configured_uri


def load(reference: str, kind: str | None = None) -> Any:
    """The stored model `NAME` (its champion), `NAME@ALIAS` or `NAME/VERSION`."""
    with explained():
        folder = (
            None
            if configured_uri()
            else local_store.model_folder(workspace.current(), *parse_reference(reference))
        )
        if folder:
            model = load_model(folder / INSIDE_PYFUNC)
        else:
            from worthit.tracking.model_registry import open_registry

            model = open_registry(reference).load(reference)
    if kind and model.kind != kind:
        raise InputError(
            f"{reference!r} is a model of kind {model.kind!r}, but one of kind {kind!r} is needed here."
        )
    return model
