"""Conformance checks for plugins of every kind, for `worthit plugins check` and for pytest."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
