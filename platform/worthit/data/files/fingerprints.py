"""Digests of content, to tell whether data has changed."""

import hashlib
from pathlib import Path

import polars as pl

_READ_WHOLE = 2**28
_PROBES = 256


def file_digest(path: Path) -> bytes:
    """Of every byte; or, past 256 MB, of the size, the time of the last write, and probes all through it."""
    status = path.stat()
    with path.open("rb") as file:
        if status.st_size <= _READ_WHOLE:
            return hashlib.file_digest(file, "sha256").digest()
        digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
        for probe in range(_PROBES + 1):
            file.seek((status.st_size - 2**14) * probe // _PROBES)
            digest.update(file.read(2**14))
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
