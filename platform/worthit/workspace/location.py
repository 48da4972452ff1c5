"""Where the workspace is, and what lies in it."""

import contextlib
import hashlib
import os
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from worthit.errors import InputError
from worthit.storage import write_text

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
        """Makes sure that the workspace exists and can be written. A new one is private: it holds cells of the data."""
        try:
            self._make_root()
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
            self._make_root()
            path.mkdir(parents=True, exist_ok=True)
        except PermissionError as error:
            raise self._unwritable(error.strerror) from error
        return path

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system frees when its holder dies."""
        return FileLock(self.folder("locks") / f"{file_name(name)}.lock")

    def identity(self) -> str:
        """Marks what is this workspace's on a team's servers. It is kept inside, so that it survives a move."""
        file = self.root / "identity"
        if not file.exists():
            with self.lock("identity"):
                if not file.exists():
                    write_text(file, secrets.token_hex(4))
        return file.read_text("utf-8")

    def _make_root(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that was made for it beforehand keeps its group's rights if the group may write there.
        if (mode := self.root.stat().st_mode) & 0o077 and not any(self.root.iterdir()):
            with contextlib.suppress(OSError):
                self.root.chmod(mode & (0o7770 if mode & 0o020 else 0o700))

    def _unwritable(self, cause: str | None) -> InputError:
        return InputError(
            f"Cannot write to the workspace {self.root}: {cause}. Set {HOME_VARIABLE} to a folder that you can write."
        )


def current() -> Workspace:
    """`$WORTHIT_HOME`, else `.worthit` in the current folder."""
    return Workspace(Path(os.environ.get(HOME_VARIABLE) or ".worthit").expanduser().resolve())


def user_cache() -> Path:
    """What all of a user's workspaces share: `$WORTHIT_CACHE`, else the system's place for caches."""
    return Path(os.environ.get("WORTHIT_CACHE") or platformdirs.user_cache_dir("worthit")).absolute()


def file_name(text: str) -> str:
    """A name that is safe on any file system, and differs for different texts, letter case included."""
    is_device = os.name == "nt" and re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", text)
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", text) and not is_device:
        return text
    readable = re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")[:40]
    return f"{readable}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
