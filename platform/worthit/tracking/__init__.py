"""Runs, curves and models in MLflow. No other package imports it."""

from typing import Any

import lazy_loader

from worthit.tracking.settings import quiet_mlflow

_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with quiet_mlflow():
        globals()[name] = found = _find(name)
    return found
