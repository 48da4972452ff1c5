"""Optimizers compared over several problems and seeds, by their time to a target loss."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
