"""Keeps encoded batches on disk, so that text is parsed once, and so that any of their rows can be read together."""

import contextlib
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from worthit.data.files.content import scratch_folder
from worthit.training import Batch

_LEAST_FREE_BYTES = 2**31

# A batch's key, and the first of some of its rows and the one after their last.
Span = tuple[int, int, int]


class Spilled(NamedTuple):
    """A batch on disk, with where each of its arrays begins."""

    rows: int
    target_mean: float
    offsets: dict[str, int]


class Spill:
    """One nameless file, which goes when the process does. A copy in another process starts empty."""

    def __init__(self) -> None:
        self.batches: dict[int, Spilled] = {}
        self._file: IO[bytes] | None = None
        # The type of each array, and the shape of one of its rows.
        self._forms: dict[str, tuple[np.dtype[Any], tuple[int, ...]]] = {}
        self._width = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spill, ()

    def has_room(self, size: float = 0) -> bool:
        return shutil.disk_usage(scratch_folder()).free > size + _LEAST_FREE_BYTES

    def keep(self, key: int, batch: Batch) -> None:
        """Does nothing where the disk has no room."""
        X = batch.X
        arrays = {"y": batch.y} | ({} if batch.weights is None else {"weights": batch.weights})
        arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr} if batch.is_sparse else {"X": X}
        with self._lock, contextlib.suppress(OSError):
            if not self.has_room():
                return
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=scratch_folder(), buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                self._forms = {name: (array.dtype, array.shape[1:]) for name, array in arrays.items()}
                self._width = X.shape[1]
            offsets = {}
            for name, array in arrays.items():
                offsets[name] = self._file.seek(0, 2)
                array.astype(self._forms[name][0], copy=False).tofile(self._file)
            self.batches[key] = Spilled(len(batch), float(batch.y.sum()) / max(len(batch), 1), offsets)

    def read(self, spans: Sequence[Span]) -> Batch:
        """These rows as one batch."""
        y = self._read("y", spans)
        weights = self._read("weights", spans) if "weights" in self._forms else None
        if "X" in self._forms:
            return Batch(self._read("X", spans), y, weights)
        from scipy import sparse

        edges = [self._read("indptr", [(key, start, stop + 1)]) for key, start, stop in spans]
        cells = [(span[0], int(own[0]), int(own[-1])) for span, own in zip(spans, edges, strict=True)]
        indptr = np.concatenate([[0], *map(np.diff, edges)]).cumsum()
        arrays = self._read("data", cells), self._read("indices", cells), indptr
        return Batch(sparse.csr_matrix(arrays, shape=(len(y), self._width)), y, weights)

    def _read(self, name: str, spans: Sequence[Span]) -> np.ndarray:
        dtype, shape = self._forms[name]
        array = np.empty((sum(stop - start for _, start, stop in spans), *shape), dtype)
        content, step, at = array.reshape(-1).view(np.uint8).data, dtype.itemsize * int(np.prod(shape)), 0
        with self._lock:
            assert self._file
            for key, start, stop in spans:
                self._file.seek(self.batches[key].offsets[name] + start * step)
                at += self._file.readinto(content[at : at + (stop - start) * step])  # type: ignore[attr-defined]
        return array
