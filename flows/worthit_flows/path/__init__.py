"""The experiment path as Prefect tasks: trials, ranking, refit, promotion, and the record of them all."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
