"""A file's bytes at any offset, even if it is compressed or in UTF-16."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from worthit.data.limits import MAX_PACKING_RATIO
from worthit.errors import InputError

_OPENERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_STEP = 2**22
_ALWAYS_ALLOWED = 2**27


def scratch_folder() -> str:
    """Where large temporary files go. /tmp is often held in memory, and /var/tmp is not."""
    return (
        "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()
    )


def unpacked_name(name: str) -> str:
    return re.sub(r"\.(gz|gzip|bz2|xz)$", "", name.casefold())


def _opener(path: Path) -> Callable[..., Any] | None:
    with path.open("rb") as file:
        magic = file.read(10)
    return next((opener for pattern, opener in _OPENERS.items() if re.match(pattern, magic)), None)


@contextlib.contextmanager
def unpacking(path: Path) -> Iterator[IO[bytes]]:
    """The file's content as a stream."""
    try:
        with (_opener(path) or open)(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


class Content:
    """Reads the file itself where it can, and otherwise a nameless copy that goes when the process does.

    Only the path is pickled, so a worker makes its own copy. With `recode`, the copy is in UTF-8.
    """

    def __init__(self, path: Path, recode: str | None = None) -> None:
        self.path, self.recode = path, recode
        self._copy: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Content, (self.path, self.recode)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A seekable binary file."""
        with unpacking(self.path) as stream:
            if not self.recode and isinstance(stream, io.BufferedReader):
                yield stream
                return
            with self._lock:
                self._copy = self._copy or self._copied(stream)
                self._copy.seek(0)
                yield self._copy

    def read(self, start: int, size: int) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(size)

    def _copied(self, stream: IO[bytes]) -> IO[bytes]:
        limit = max(_ALWAYS_ALLOWED, MAX_PACKING_RATIO * self.path.stat().st_size)
        # Small copies stay in memory, so that a folder of many files does not use up file descriptors.
        copy = tempfile.SpooledTemporaryFile(max_size=2**17, dir=scratch_folder())  # noqa: SIM115
        weakref.finalize(self, copy.close)
        parts: Iterator[bytes] = iter(lambda: stream.read(_STEP), b"")
        for part in map(str.encode, codecs.iterdecode(parts, self.recode)) if self.recode else parts:
            copy.write(part)
            if copy.tell() > limit:
                raise InputError(
                    f"{self.path} unpacks to over {MAX_PACKING_RATIO} times its size, which is the limit. "
                    "If it is a real table, unpack it first."
                )
        return copy
