"""Keeps encoded batches on disk, so that text is parsed once however many passes training makes."""

import contextlib
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from worthit.data.files.content import scratch_folder
from worthit.training import Batch

_LEAST_FREE_BYTES = 2**31


class Spill:
    """One nameless file, which goes when the process does. A copy in another process starts empty."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[int, tuple[int, bool, tuple[int, int] | None]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spill, ()

    def get(self, key: int, make: Callable[[], Batch]) -> Batch:
        with self._lock:
            if self._file and key in self._places:
                return _load(self._file, *self._places[key])
        batch = make()
        # Without room on the disk, the partition is parsed again on the next pass.
        with self._lock, contextlib.suppress(OSError):
            if shutil.disk_usage(scratch_folder()).free > _LEAST_FREE_BYTES:
                self._keep(key, batch)
        return batch

    def _keep(self, key: int, batch: Batch) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=scratch_folder(), buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        offset, X = self._file.seek(0, 2), batch.X
        weights = [] if batch.weights is None else [batch.weights]
        for array in (batch.y, *weights, *((X.data, X.indices, X.indptr) if batch.is_sparse else (X,))):
            np.save(self._file, array, allow_pickle=False)
        self._places[key] = offset, bool(weights), X.shape if batch.is_sparse else None


def _load(file: IO[bytes], offset: int, weighted: bool, sparse_shape: tuple[int, int] | None) -> Batch:
    file.seek(offset)
    read = np.lib.format.read_array
    y, weights = read(file), read(file) if weighted else None
    if not sparse_shape:
        return Batch(read(file), y, weights)
    from scipy import sparse

    return Batch(sparse.csr_matrix((read(file), read(file), read(file)), shape=sparse_shape), y, weights)
