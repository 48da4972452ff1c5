"""A standing installation: the servers, a Prefect deployment of each experiment, and the runner."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
