"""For a process that forks its runs."""

import importlib

_MODULES = (
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "worthit.tracking.history",
)


def preload() -> None:
    """Does the slow part of the first use of MLflow, and opens no connection."""
    for module in _MODULES:
        importlib.import_module(module)
    importlib.import_module("sqlalchemy.orm").configure_mappers()
