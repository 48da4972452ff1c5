"""A digest of any value's content. Its pickled bytes are only hashed: nothing is stored or loaded."""

import hashlib
import pickle
import weakref
from typing import Any

import numpy as np

_LARGE_BYTES = 2**16
# By the array's id. An image passes through every stage, and hashing it each time would take as long as they do.
_of_frozen_arrays: dict[int, bytes] = {}


def digest_and_size(content: Any) -> tuple[bytes, int]:
    """The size is about that of its data, in bytes. Raises if the content cannot be pickled."""
    sink = _Sink()
    _Writer(sink).dump(content)
    return sink.hash.digest(), sink.size


class _Sink:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.size = 0

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self.hash.update(view)
        self.size += view.nbytes


class _Writer(pickle.Pickler):
    def __init__(self, sink: _Sink) -> None:
        super().__init__(sink, protocol=5)
        self.fast = True  # Equal values give equal bytes, whichever of their parts are shared.
        self._sink = sink
        # Many parts of a value may refer to one array, such as a model's weights. Holding it keeps its id taken.
        self._met: dict[int, tuple[np.ndarray, bytes]] = {}

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.nbytes < _LARGE_BYTES or value.dtype.hasobject:
            return NotImplemented
        if id(value) not in self._met:
            self._met[id(value)] = value, _array_digest(value)
            self._sink.size += value.nbytes
        return np.ndarray, (value.shape, value.dtype, self._met[id(value)][1])


def _array_digest(array: np.ndarray) -> bytes:
    is_frozen = not array.flags.writeable and (array.base is None or isinstance(array.base, bytes))
    if is_frozen and id(array) in _of_frozen_arrays:
        return _of_frozen_arrays[id(array)]
    digest = hashlib.sha256(array.ravel().view(np.uint8).data).digest()
    if is_frozen:
        _of_frozen_arrays[id(array)] = digest
        weakref.finalize(array, _of_frozen_arrays.pop, id(array), None)
    return digest
