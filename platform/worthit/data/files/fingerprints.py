"""Digests of content, to tell whether data has changed."""

import hashlib
import os
from pathlib import Path

import polars as pl

from worthit.errors import InputError

_READ_WHOLE = 2**28
_PROBES = 256


def changed_error(path: Path) -> InputError:
    return InputError(f"{path} changed while it was being read. Run the command again.")


def file_digest(path: Path, opened: os.stat_result | None = None, may_grow: bool = True) -> bytes:
    """Of every byte; or, past 256 MB, of the size, the time of the last write, and probes all through it.

    Given the file's status from before it was `opened`, it is the digest of the bytes that it had then.
    """
    with path.open("rb") as file:
        opened = opened or os.fstat(file.fileno())
        size = opened.st_size
        if size <= _READ_WHOLE:
            digest = hashlib.sha256()
            for start in range(0, size, 2**20):
                digest.update(file.read(min(2**20, size - start)))
        else:
            digest = hashlib.sha256(f"{size} {opened.st_mtime_ns}".encode())
            for probe in range(_PROBES + 1):
                file.seek((size - 2**14) * probe // _PROBES)
                digest.update(file.read(2**14))
        now = os.fstat(file.fileno())
    same = (now.st_size, now.st_mtime_ns) == (size, opened.st_mtime_ns)
    if now.st_ino != opened.st_ino or not (same or (may_grow and now.st_size > size)):
        raise changed_error(path)
    return digest.digest()


def frame_digest(frame: pl.DataFrame) -> bytes:
    digest = hashlib.sha256(repr(frame.schema).encode())
    for series in frame:
        if series.dtype.is_numeric() and not series.dtype.is_decimal():
            digest.update(series.to_numpy().tobytes())
        elif series.dtype in (pl.Binary, pl.Object):
            digest.update(repr(series.to_list()).encode())
        else:
            digest.update(series.to_physical().to_frame().write_ndjson().encode())
    return digest.digest()
