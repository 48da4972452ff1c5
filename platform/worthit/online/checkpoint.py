"""A named model's state in the workspace: weights and stream positions, replaced together in one step."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import filelock

from worthit import workspace
from worthit.errors import InputError, WorthitError
from worthit.storage import replacing

T = TypeVar("T")

WAIT_SECONDS = 300


class Checkpoints:
    """Numbered folders, of which the highest counts. A folder gets its number only when it is whole."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = workspace.current().root / "online" / workspace.file_name(name)

    @contextmanager
    def writing(self, on_wait: Callable[[str], None] | None = None) -> Iterator[None]:
        """Makes this process the name's one writer. The system frees the lock if the process dies."""
        lock = workspace.current().create().lock(f"online {self.name}")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            if on_wait:
                on_wait(f"Waiting for another process that is learning into {self.name!r}")
            try:
                lock.acquire(timeout=WAIT_SECONDS)
            except filelock.Timeout:
                raise InputError(
                    f"Another process has been learning into {self.name!r} for over {WAIT_SECONDS} seconds. "
                    "Stop it, or choose another name. Nothing was learned."
                ) from None
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            lock.release()

    def read(self, load: Callable[[Path], T]) -> T | None:
        """Loads the latest state, if there is one. It needs no lock."""
        while number := self._latest():
            try:
                return load(self.folder / f"state-{number}")
            except WorthitError:
                if self._latest() == number:
                    raise
        return None

    def write(self, save: Callable[[Path], None]) -> None:
        latest = self.folder / f"state-{self._latest() + 1}"
        with replacing(latest) as partial:
            partial.mkdir()
            save(partial)
        for old in [*self.folder.glob("state-*"), *self.folder.glob(".partial-*")]:
            if old != latest:
                shutil.rmtree(old, ignore_errors=True)

    def _latest(self) -> int:
        return max((int(path.name.removeprefix("state-")) for path in self.folder.glob("state-*")), default=0)
