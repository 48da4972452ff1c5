"""A file's bytes at any offset, even if it is compressed or in UTF-16."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import os
import re
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from worthit.data.files.limits import MAX_PACKING_RATIO
from worthit.errors import InputError

_OPENERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_ALWAYS_ALLOWED = 2**27


def scratch_folder() -> str:
    """Where large temporary files go. /tmp is often held in memory, and /var/tmp is not."""
    is_usable = os.name == "posix" and "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return "/var/tmp" if is_usable else tempfile.gettempdir()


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

    `convert(stream, copy)` writes a copy in another form. The copy is not pickled: a worker makes its own.
    """

    def __init__(self, path: Path, convert: Callable[[IO[bytes], IO[bytes]], None] | None = None) -> None:
        self.path, self._convert = path, convert
        self._copy: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.path, self._convert)

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A seekable binary file."""
        with unpacking(self.path) as stream:
            if not self._convert and isinstance(stream, io.BufferedReader):
                yield stream
                return
            with self._lock:
                if self._copy is None:
                    copy: Any = _Copy(self.path, stream)
                    weakref.finalize(self, copy.close)
                    (self._convert or shutil.copyfileobj)(stream, copy)
                    self._copy = copy
                self._copy.seek(0)
                yield self._copy

    def read(self, start: int, size: int) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(size)


def recode(encoding: str, stream: IO[bytes], copy: IO[bytes]) -> None:
    """A conversion to UTF-8."""
    for text in codecs.iterdecode(iter(lambda: stream.read(2**22), b""), encoding):
        copy.write(text.encode())


class _Copy(tempfile.SpooledTemporaryFile[bytes]):
    """Small ones stay in memory, so that a folder of many files does not use up file descriptors."""

    def __init__(self, original: Path, stream: IO[bytes]) -> None:
        super().__init__(max_size=2**17, dir=scratch_folder())
        self._original, self._source, self._taken = original, stream.fileno(), 0

    def write(self, data: Any) -> int:
        # Judged by how much of the original has been read so far, so that the refusal comes early.
        self._taken = max(self._taken, os.lseek(self._source, 0, os.SEEK_CUR))
        if self.tell() > max(_ALWAYS_ALLOWED, MAX_PACKING_RATIO * self._taken):
            raise InputError(
                f"{self._original} unpacks to over {MAX_PACKING_RATIO} times its size, which is the limit. "
                "If it is a real table, unpack it first."
            )
        return super().write(data)


_in_use: "weakref.WeakValueDictionary[tuple[Any, ...], Content]" = weakref.WeakValueDictionary()


def _received(path: Path, convert: Any) -> Content:
    """The partitions of one file reach a worker one by one, and should share one copy there."""
    written = path.stat().st_mtime_ns if path.exists() else None
    return _in_use.setdefault((path, written, repr(convert)), Content(path, convert))
