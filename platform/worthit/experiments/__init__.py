"""The one path from data to record: splits, trials, scores with intervals, ranking and promotion."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
