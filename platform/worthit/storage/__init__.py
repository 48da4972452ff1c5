"""How models and state are kept on disk: atomically, as JSON and arrays, never as pickles."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
