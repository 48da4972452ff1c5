"""New SQLite stores. Migrating one from nothing takes seconds, so an empty one is kept in the user's cache."""

import contextlib
import hashlib
import sqlite3
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from worthit.storage import replacing
from worthit.workspace.location import user_cache


def create_database(path: Path, library: str, migrate: Callable[[Path], None]) -> None:
    """Puts an empty store of this library at `path`, whole or not at all. The caller holds a lock."""
    template = user_cache() / "stores" / f"{library}-{version(library)}.db"
    checksum = template.with_suffix(".sha256")
    with replacing(path) as partial:
        with contextlib.suppress(OSError):
            if _digest(content := template.read_bytes()) == checksum.read_bytes():
                partial.write_bytes(content)
                return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            migrate(migrated := Path(folder) / "empty.db")
            copy_database(migrated, partial)
        with contextlib.suppress(OSError), replacing(template) as new, replacing(checksum) as new_checksum:
            new.write_bytes(content := partial.read_bytes())
            new_checksum.write_bytes(_digest(content))


def copy_database(source: Path, target: Path) -> None:
    """In one transaction. Unlike a copy of the file, this includes what is still in the write-ahead log."""
    with (
        contextlib.closing(sqlite3.connect(source, timeout=60)) as origin,
        contextlib.closing(sqlite3.connect(target, timeout=60)) as copy,
    ):
        origin.backup(copy)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def sqlite_url(path: Path, scheme: str = "sqlite") -> str:
    """SQLAlchemy's URL for a file, whatever characters its path has."""
    return f"{scheme}:///" + str(path).replace("%", "%25").replace("?", "%3F").replace("#", "%23")
