"""Array types for annotations. At run time they are `Any`, so that declaring a plugin imports no numpy."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.random import Generator as Generator
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
    Vector: TypeAlias = NDArray[np.float64]
else:
    Array = Vector = Generator = Any

# One number inside a compiled loop and a numpy array outside it; arithmetic is the same on both.
Values: TypeAlias = Any
Slots: TypeAlias = tuple[Values, ...]
Shape: TypeAlias = tuple[int, ...]
Memory: TypeAlias = dict[str, Array]
