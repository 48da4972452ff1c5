"""numpy's `where` and `clip` as kernels need them for single numbers.

numba's own `where` allocates an array for its one answer, and its `clip` takes only arrays.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

_NUMBER = (types.Number, types.Boolean)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    return np.where(condition, x, y)


def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    return np.clip(a, a_min, a_max)


@overload(where, strict=False)
def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None:
        return lambda condition, x=None, y=None: np.where(condition)
    if all(isinstance(kind, _NUMBER) for kind in (condition, x, y)):
        return lambda condition, x=None, y=None: x if condition else y
    return where


@overload(clip, strict=False)
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    if not isinstance(a, _NUMBER):
        return clip
    if isinstance(a_min, types.NoneType):
        return lambda a, a_min, a_max: a_max if a > a_max else a
    if isinstance(a_max, types.NoneType):
        return lambda a, a_min, a_max: a_min if a < a_min else a
    return lambda a, a_min, a_max: a_min if a < a_min else a_max if a > a_max else a


STAND_INS = {"where": where, "clip": clip}
