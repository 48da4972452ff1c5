"""Large arrays whose memory is used again: fresh pages take longer to get than a chunk takes to fill."""

import contextlib
import weakref
from collections import deque

import numpy as np

_spare: deque[np.ndarray] = deque(maxlen=1)


def recycled(rows: int, columns: int) -> np.ndarray:
    """An empty float32 matrix. Its memory is handed out again only once it and all its views are gone."""
    size, memory = rows * columns, np.empty(0, np.float32)
    with contextlib.suppress(IndexError):
        memory = _spare.pop()
    if not size <= memory.size <= 2 * size:
        memory = np.empty(size + size // 64, np.float32)
    # Through a memoryview, views keep this array alive rather than the memory's owner.
    lent = np.frombuffer(memory.data, np.float32, size)
    weakref.finalize(lent, _spare.append, memory)
    return lent.reshape(rows, columns)
