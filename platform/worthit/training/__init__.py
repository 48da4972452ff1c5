"""The training loop, and the contracts of the models, optimizers and executors that plug into it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
