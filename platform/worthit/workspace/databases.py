"""New SQLite stores. Migrating one from nothing takes seconds, so an empty one is kept in the user's cache."""

import contextlib
import shutil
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
    with replacing(path) as partial:
        if template.is_file():
            shutil.copyfile(template, partial)
            return
        with tempfile.TemporaryDirectory() as folder:
            migrate(migrated := Path(folder) / "empty.db")
            # Unlike a copy of the file, this includes what is still in the write-ahead log.
            with contextlib.closing(sqlite3.connect(migrated)) as source:
                source.execute("VACUUM INTO ?", [str(partial)])
        with contextlib.suppress(OSError), replacing(template) as partial_template:
            shutil.copyfile(partial, partial_template)


def sqlite_url(path: Path, scheme: str = "sqlite") -> str:
    """SQLAlchemy's URL for a file, whatever characters its path has."""
    return f"{scheme}:///" + str(path).replace("%", "%25").replace("?", "%3F").replace("#", "%23")
