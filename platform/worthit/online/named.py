"""An online model that lives in the workspace under a name, with how far it has read each stream."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from worthit import tracking
from worthit.data import Malformed
from worthit.errors import InputError
from worthit.online.checkpoint import Checkpoints
from worthit.online.model import OnlineModel
from worthit.online.positions import Position
from worthit.storage import load_folder, save_folder

_FORMAT, _VERSION = "online-journal", 1
_LONGEST_TEXT = 2000


@dataclass
class Named:
    """The model and its journal, which are saved together. `model` is None before the first event."""

    checkpoints: Checkpoints
    model: OnlineModel | None = None
    positions: list[Position] = field(default_factory=list)
    set_aside_bytes: int = 0
    # How many events the model had learned when it was last put in the registry.
    registered_events: int = 0

    @property
    def set_aside_file(self) -> Path:
        return self.checkpoints.folder / "set-aside.jsonl"

    @classmethod
    @contextmanager
    def writing(
        cls, name: str, optimizer: Any, on_wait: Callable[[str], None] | None = None
    ) -> Iterator["Named"]:
        """Opens the name as its one writer."""
        checkpoints = Checkpoints(name)

        def load(folder: Path) -> Named:
            journal = load_folder(folder, _FORMAT, _VERSION)[0]
            positions = [Position(**position) for position in journal.pop("positions")]
            return cls(checkpoints, OnlineModel.load(folder, optimizer), positions, **journal)

        with checkpoints.writing(on_wait):
            named = checkpoints.read(load) or cls(checkpoints)
            # Whatever was set aside after the last save will be read, and set aside, again.
            if named.set_aside_file.exists():
                named.set_aside_bytes = min(named.set_aside_bytes, named.set_aside_file.stat().st_size)
                os.truncate(named.set_aside_file, named.set_aside_bytes)
            yield named

    def start(self, **settings: Any) -> OnlineModel:
        """The model: a new one, or the saved one if it has the settings that are not None."""
        given = {key: value for key, value in settings.items() if value not in (None, (), [])}
        asked = OnlineModel(**given)
        if self.model is None:
            self.model = asked
        self.model.learner.agree(asked.learner.settings, list(given), self.checkpoints.name)
        return self.model

    def set_aside(self, source: str, faults: Iterable[Malformed]) -> None:
        with self.set_aside_file.open("ab") as file:
            for line, reason, text in faults:
                entry = {"file": source, "line": line, "reason": reason, "text": text[:_LONGEST_TEXT]}
                file.write(json.dumps(entry).encode() + b"\n")
            self.set_aside_bytes = file.tell()

    def save(self) -> None:
        if not self.model or not self.model.events:
            return
        if self.set_aside_file.exists():
            with self.set_aside_file.open("ab") as file:
                os.fsync(file.fileno())
        self.checkpoints.write(self._save)

    def _save(self, folder: Path) -> None:
        assert self.model
        self.model.save(folder)
        journal = {
            "positions": [vars(position) for position in self.positions if position.offset],
            "set_aside_bytes": self.set_aside_bytes,
            "registered_events": self.registered_events,
        }
        save_folder(folder, _FORMAT, _VERSION, journal)

    def register(self, register: Callable[[OnlineModel], object]) -> None:
        """Hands over the model if it has learned since the last time. The lock keeps versions in order."""
        if self.model and self.model.events != self.registered_events:
            register(self.model)
            self.registered_events = self.model.events
            self.save()


@contextmanager
def learning(name: str, optimizer: Any = None, **settings: Any) -> Iterator[OnlineModel]:
    """The model of this name, new or as it was left, with the settings of `OnlineModel`.

    What it learns in the block is saved and registered at the end, even if the block raises.
    """
    tracking.check_name(name)
    with Named.writing(name, optimizer) as named:
        if named.model is None:
            require_free(name)
        try:
            yield named.start(optimizer=optimizer, **settings)
        finally:
            named.save()
        named.register(lambda model: _register(name, model))


def latest(name: str) -> OnlineModel:
    """The model as it was last saved, which may be seconds ago in a run that is still going. It is not saved again."""
    if model := Checkpoints(name).read(OnlineModel.load):
        return model
    return tracking.load(name, kind=OnlineModel.kind)


def require_free(name: str) -> None:
    """An online model always becomes champion, so it must not take the name of another kind."""
    registry = tracking.ModelRegistry(tracking.open_store())
    versions = registry.versions(name) if registry.champion(name) is not None else []
    for kind in {version.kind for version in versions if version.champion} - {OnlineModel.kind}:
        raise InputError(f"{name!r} already names a model of kind {kind!r}. Choose another name.")


def _register(name: str, model: OnlineModel) -> None:
    with tracking.explained():
        store = tracking.open_store()
        run = tracking.Run.start(store, store.experiment_id(name), "online-python", {"worthit.name": name})
        run.log(metrics=model.metrics, step=model.events)
        tracking.ModelRegistry(store).register(name, model, run, None)
        run.end()
