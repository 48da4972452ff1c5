"""Where the workspace is, and what lies in it."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from worthit.errors import InputError

HOME_VARIABLE = "WORTHIT_HOME"


@dataclass(frozen=True)
class Workspace:
    """A folder with `mlflow.db`, `prefect/prefect.db`, artifacts and reports. It may not exist yet."""

    root: Path

    @property
    def mlflow_database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def prefect_database(self) -> Path:
        return self.root / "prefect" / "prefect.db"

    def create(self) -> "Workspace":
        """Makes sure that the workspace exists and can be written."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)

        except OSError as error:
            raise self._unwritable(error.strerror) from error
        for path in (self.root, self.mlflow_database, self.prefect_database):
            if path.exists() and not os.access(path, os.W_OK):
                raise self._unwritable(f"{path} is read-only")
        return self

    def folder(self, *parts: str) -> Path:
        """A folder inside the workspace, made if it is missing. Pass users' text through `file_name`."""
        path = self.root.joinpath(*parts)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except PermissionError as error:
            raise self._unwritable(error.strerror) from error
        return path

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system frees when its holder dies."""
        return FileLock(self.folder("locks") / f"{file_name(name)}.lock")

    def _unwritable(self, cause: str | None) -> InputError:
        return InputError(
            f"Cannot write to the workspace {self.root}: {cause}. Set {HOME_VARIABLE} to a folder that you can write."
        )


def current() -> Workspace:
    """`$WORTHIT_HOME`, else `.worthit` in the current folder."""
    return Workspace(Path(os.environ.get(HOME_VARIABLE) or ".worthit").expanduser().resolve())


def user_cache() -> Path:
    """What all of a user's workspaces share: `$WORTHIT_CACHE`, else the system's place for caches."""
    return Path(os.environ.get("WORTHIT_CACHE") or platformdirs.user_cache_dir("worthit"))


def file_name(text: str) -> str:
    """A name that is safe on any file system, and differs for different texts, letter case included."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", text):
        return text
    readable = re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")[:40]
    return f"{readable}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
