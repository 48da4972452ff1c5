"""Writes that a reader sees whole or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.5, 1.0)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a free path beside `path`. The file written there then replaces `path` in one step.

    A file that is replaced keeps its mode and group. A folder can be written too, but only where none exists: no
    system replaces a folder atomically.
    """
    if path.is_char_device() or path.is_fifo():
        # Such as /dev/null, which must be written to and never replaced.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name[-100:]}")
    old = path.stat() if path.is_file() else None
    try:
        if old:
            partial.touch(mode=0o600)
        yield partial
        for written in filter(Path.is_file, [*partial.rglob("*"), partial]):
            _flush(written)
        if old and partial.is_file():
            _inherit(old, partial)
        _move(partial, path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replaces a file by this text, in UTF-8."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def _move(partial: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either one open, which is usually for a moment."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    try:
        partial.replace(path)
    except PermissionError as error:
        cause = f"{error.strerror}. If another program has the file open, close it"
        raise PermissionError(error.errno, cause, str(path)) from None


def _flush(path: Path) -> None:
    # Windows flushes only a file that is open for writing.
    with suppress(PermissionError), path.open("rb+") as file:
        os.fsync(file.fileno())


def _inherit(old: os.stat_result, path: Path) -> None:
    mode = old.st_mode & 0o777
    if old.st_gid != path.stat().st_gid:
        try:
            shutil.chown(path, group=old.st_gid)
        except OSError:
            mode &= 0o707
    # Some shares have no modes, and refuse to set one.
    with suppress(OSError):
        path.chmod(mode)
