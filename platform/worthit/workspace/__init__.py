"""The folder that holds a project's runs, and the local servers that work on it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
