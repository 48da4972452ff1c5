"""What every flow shares: Prefect's server, the MLflow run, progress, and clearing up."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
