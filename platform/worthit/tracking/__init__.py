"""Runs, curves and models in MLflow. No other package imports it."""

import lazy_loader

from worthit.tracking.settings import configure_mlflow

configure_mlflow()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
