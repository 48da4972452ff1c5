"""Any estimator with scikit-learn's interface, named by its import path, as a model for tables."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
