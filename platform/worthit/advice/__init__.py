"""What is worth doing next: the contract of an action, the project that it measures, and the ranked answer."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
