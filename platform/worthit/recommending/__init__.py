"""Ratings, the recommender contract, and what turns a fitted recommender into ratings and top-N lists."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
