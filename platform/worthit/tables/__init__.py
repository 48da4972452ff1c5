"""Models of tables: one trial from a dataset to a stored model, with neither Prefect nor MLflow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
