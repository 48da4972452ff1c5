"""Loads a registered model. From the workspace it does so without importing MLflow, which takes seconds."""

from pathlib import Path
from typing import Any, NamedTuple

from worthit import workspace
from worthit.errors import InputError
from worthit.storage import load_model
from worthit.tracking import local_store
from worthit.tracking.failures import explained
from worthit.tracking.references import INSIDE_PYFUNC, parse_reference
from worthit.tracking.settings import configured_uri


class Located(NamedTuple):
    """A model that is deleted and trained again starts at version 1, but has another `source`."""

    name: str
    version: int
    source: str

    def __str__(self) -> str:
        return f"{self.name}/{self.version}"


def locate(reference: str) -> Located:
    """The version that `NAME`, `NAME@ALIAS` or `NAME/VERSION` means now."""
    with explained():
        if found := _in_workspace(reference):
            return Located(parse_reference(reference)[0], found[0], str(found[1]))
        from worthit.tracking.model_registry import open_registry

        registry = open_registry(reference)
        name, version = registry.resolve(reference)
        return Located(name, int(version), registry.client.get_model_version(name, version).source)


def load(reference: str, kind: str | None = None) -> Any:
    """The stored model `NAME` (its champion), `NAME@ALIAS` or `NAME/VERSION`."""
    with explained():
        if found := _in_workspace(reference):
            model = load_model(found[1] / INSIDE_PYFUNC)
        else:
            from worthit.tracking.model_registry import open_registry

            model = open_registry(reference).load(reference)
    if kind and model.kind != kind:
        raise InputError(
            f"{reference!r} is a model of kind {model.kind!r}, but one of kind {kind!r} is needed here."
        )
    return model


def _in_workspace(reference: str) -> tuple[int, Path] | None:
    if configured_uri():
        return None
    return local_store.find_model(workspace.current(), *parse_reference(reference))
