"""Finds plugins by name, and builds them from SPECs such as `minibatch:batch_size=10,100`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
