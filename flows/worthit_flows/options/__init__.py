"""Each flow's options, declared once: its keyword parameters, its command and its experiment file's keys follow.

`worthit learning-curve` has `LearningCurveOptions`, whose docstring is the command's help. Nothing here imports
Prefect, so help comes at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
