"""An online model that lives in the workspace under a name, with how far it has read each stream."""

import json
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from worthit import tracking
from worthit.data import Malformed, as_times
from worthit.errors import InputError
from worthit.online.checkpoint import Checkpoints
from worthit.online.events import Events
from worthit.online.labels import label_of
from worthit.online.late_labels import Arrival, Waiting
from worthit.online.model import OnlineModel
from worthit.online.offsets import Offsets, from_stored, to_stored
from worthit.online.parsing import Parsed
from worthit.storage import load_folder, save_folder

_FORMAT, _VERSION = "online-journal", 2
_LONGEST_TEXT = 2000


@dataclass
class NamedStream:
    """The model and its journal, which are saved together. `model` is None before the first event."""

    checkpoints: Checkpoints
    model: OnlineModel | None = None
    offsets: Offsets = field(default_factory=dict)
    waiting: Waiting | None = None
    set_aside_bytes: int = 0
    # How many events the model had learned when it was last put in the registry.
    registered_events: int = 0
    # The number of the last file of feedback that was learned.
    feedback_learned: int = 0
    # How many events were set aside since it was opened, and the first.
    malformed: int = 0
    first_fault: str = ""

    @property
    def set_aside_file(self) -> Path:
        return self.checkpoints.folder / "set-aside.jsonl"

    @classmethod
    @contextmanager
    def writing(
        cls, name: str, optimizer: Any, on_wait: Callable[[str], None] | None = None
    ) -> Iterator["NamedStream"]:
        """Opens the name as its one writer."""
        checkpoints = Checkpoints(name)

        def load(folder: Path) -> NamedStream:
            journal, arrays = load_folder(folder, _FORMAT, _VERSION)
            offsets = from_stored(journal.pop("positions"), arrays)
            waiting = (stored := journal.pop("waiting", None)) and Waiting.from_stored(stored, arrays)
            return cls(checkpoints, OnlineModel.load(folder, optimizer), offsets, waiting, **journal)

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
        roles: dict[str, Any] = {role: given[role] for role in ("event_id", "event_time") if role in given}
        asked = OnlineModel(**{key: value for key, value in given.items() if key not in roles})
        if self.model is None:
            self.model = asked
        self.model.fit.agree(replace(asked.fit.settings, **roles), list(given), self.checkpoints.name)
        return self.model

    def wait_for_labels(self, wait: str | int | None, event_id: str | int | None) -> None:
        """The window may change from call to call."""
        joined = event_id is not None or bool(self.model and self.model.fit.settings.event_id)
        if joined != bool(wait or (joined and self.waiting)):
            raise InputError(
                "Late labels need both --event-id, the column that joins them, and --wait, the window."
            )
        if wait:
            self.waiting = replace(self.waiting, wait=str(wait)) if self.waiting else Waiting(str(wait))

    def learn(self, source: str, parsed: Parsed, only_labels: bool = False) -> None:
        """Learns the events, or has them wait for their labels."""
        assert self.model
        if "event_id" in parsed.roles:
            refused = self._join(parsed, only_labels)
        else:
            refused = self.model.fit.learn(parsed.events, parsed.labels)
        faults = [Malformed(int(parsed.lines[row]), why, parsed.text_of(row)) for row, why in refused.items()]
        self.set_aside(source, sorted([*faults, *parsed.malformed]))
        self.learn_due()

    def _join(self, parsed: Parsed, only_labels: bool) -> dict[int, str]:
        assert self.model
        assert self.waiting
        count, refused = len(parsed.events), {}
        times = np.full(count, math.nan if self.model.fit.settings.event_time else time.time())
        if "event_time" in parsed.roles:
            times = _seconds(parsed.roles["event_time"])
        for row, (key, label) in enumerate(zip(parsed.roles["event_id"], parsed.labels, strict=True)):
            tokens = None if only_labels or not len(parsed.events[row]) else parsed.events[row]
            if label is not None and label_of(label) is None:
                label = None
            # A file of ids alone lists the clicks.
            label = "1" if tokens is None and "target" not in parsed.roles else label
            if not (key := (key or "").strip()):
                refused[row] = "it has no id"
            elif tokens is None and label is None:
                refused[row] = "it has no label"
            elif fault := self.waiting.add(Arrival(key, float(times[row]), tokens, label)):
                refused[row] = fault
        return refused

    def catch_up(self, finished: bool = False) -> bool:
        """Once all that has come is read, ends the windows that have passed, or all. Returns whether any had."""
        if not (self.waiting and self.model):
            return False
        by_wall_clock = not (self.waiting.counts_events or self.model.fit.settings.event_time)
        clock = math.inf if finished else time.time() if by_wall_clock else self.waiting.clock
        before = len(self.waiting.events) + len(self.waiting.early)
        self.waiting.release(clock)
        self.waiting.expire_labels(clock)
        self.learn_due()
        return len(self.waiting.events) + len(self.waiting.early) < before

    def learn_due(self) -> None:
        if self.waiting and self.waiting.due:
            self.learn_arrivals("late labels", self.waiting.due)
            self.waiting.due = []

    def learn_arrivals(self, source: str, arrivals: list[Arrival]) -> None:
        assert self.model
        events = Events.joined([each.tokens for each in arrivals if each.tokens is not None])
        refused = self.model.fit.learn(events, pl.Series([each.label for each in arrivals], dtype=pl.String))
        self.set_aside(source, [Malformed(0, why, f"id {arrivals[row].id}") for row, why in refused.items()])

    def set_aside(self, source: str, faults: Sequence[Malformed]) -> None:
        if not faults:
            return
        self.malformed += len(faults)
        self.first_fault = self.first_fault or f"line {faults[0].line} of {source}: {faults[0].reason}"
        with self.set_aside_file.open("ab") as file:
            for line, reason, text in faults:
                entry = {"file": source, "line": line, "reason": reason, "text": text[:_LONGEST_TEXT]}
                file.write(json.dumps(entry).encode() + b"\n")
            self.set_aside_bytes = file.tell()

    def save(self) -> None:
        if not self.model or not (
            self.model.events or (self.waiting and (self.waiting.events or self.waiting.early))
        ):
            return
        if self.set_aside_file.exists():
            with self.set_aside_file.open("ab") as file:
                os.fsync(file.fileno())
        self.checkpoints.write(self._save)

    def _save(self, folder: Path) -> None:
        assert self.model
        self.model.save(folder)
        offsets, arrays = to_stored(self.offsets)
        waiting, tokens = self.waiting.to_stored() if self.waiting else (None, {})
        journal = {
            name: getattr(self, name) for name in ("set_aside_bytes", "registered_events", "feedback_learned")
        }
        save_folder(
            folder, _FORMAT, _VERSION, journal | {"positions": offsets, "waiting": waiting}, arrays | tokens
        )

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
    with NamedStream.writing(name, optimizer) as named:
        if named.model is None:
            require_free(name)
        try:
            yield named.start(optimizer=optimizer, **settings)
        finally:
            named.save()
        named.register(lambda model: register_version(name, model))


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


def register_version(name: str, model: OnlineModel) -> None:
    with tracking.explained():
        store = tracking.open_store()
        run = tracking.Run.start(store, store.experiment_id(name), "online-python", {"worthit.name": name})
        run.log(metrics=model.metrics, step=model.events)
        entry = tracking.ModelRegistry(store).register(name, model, run, None)
        run.end()
        tracking.thin_stream(store, name, entry.version)


def _seconds(cells: pl.Series) -> np.ndarray:
    """Since 1970, from dates, or from counts of seconds or milliseconds. NaN where a cell is neither."""
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    dates = as_times(cells).to_numpy() if np.isnan(numbers).any() else numbers
    return np.where(np.isnan(numbers), dates, np.where(numbers > 1e11, numbers / 1000, numbers))
