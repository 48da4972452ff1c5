"""What every OCR pipeline shares: the page that its stages pass on, images, labels and scores."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
