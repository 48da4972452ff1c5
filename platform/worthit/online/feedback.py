"""Single events and late labels, such as a server is sent: on disk at once, and learned a little later."""

import contextlib
import json
import os
import time
from collections.abc import Mapping
from typing import Any

from worthit import workspace
from worthit.data import Malformed
from worthit.errors import InputError
from worthit.online.checkpoint import Checkpoints
from worthit.online.labels import label_of
from worthit.online.late_labels import Arrival, Waiting, window_of
from worthit.online.model import OnlineModel
from worthit.online.named import NamedStream, latest, register_version
from worthit.online.packed import flattened


class Feedback:
    """Takes feedback for the online model of a name, from any number of threads and processes.

    `wait` is the window for late labels, if the stream has none yet. `model` is the latest state that it has seen.
    """

    def __init__(self, name: str, wait: str | int = "30m") -> None:
        self.name, self.wait = name, str(wait)
        window_of(wait)
        self.model = latest(name)
        self._folder = Checkpoints(name).folder / "feedback"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = workspace.current().lock(f"feedback {name}")

    def record(
        self, event: Mapping[str, Any] | None = None, label: Any = None, *, event_id: Any = None
    ) -> None:
        """An event with its label; or, with an `event_id`, an event that waits for its label, or that label alone.

        When it returns, the feedback is on disk.
        """
        if event_id is None and event is None:
            raise InputError("Feedback needs an event, or the event_id of one that is waiting for its label.")
        plain = label_of(label)
        if (label is not None or event is None or event_id is None) and (
            fault := self.model.fit.labels.fault(plain)
        ):
            raise InputError(f"The feedback cannot be learned: {fault}.")
        entry = {
            "id": None if event_id is None else str(event_id),
            "time": time.time(),
            "event": None if event is None else flattened(event),
            "label": None if plain is None else str(plain),
        }
        with self._lock, (self._folder / "inbox").open("ab") as file:
            # The first line feed ends whatever a killed process left unfinished.
            file.write(f"\n{json.dumps(entry)}\n".encode())
            file.flush()
            os.fsync(file.fileno())

    def is_due(self) -> bool:
        """Whether `learn(register=True)` has anything to do, also from before a crash."""
        return any(self._folder.iterdir())

    def learn(self, *, register: bool = False) -> OnlineModel:
        """Learns all that was recorded, once, and ends the windows that have passed. `register` makes a version."""
        with NamedStream.writing(self.name, None) as named:
            (unfinished := self._folder / "unfinished").touch()
            named.model = named.model or self.model
            with self._lock:
                if (inbox := self._folder / "inbox").exists():
                    numbers = [int(path.name) for path in self._folder.glob("[0-9]*")]
                    inbox.rename(self._folder / str(max([named.feedback_learned, *numbers]) + 1))
            for path in sorted(self._folder.glob("[0-9]*"), key=lambda path: int(path.name)):
                if int(path.name) > named.feedback_learned:
                    self._learn_file(named, path.read_bytes())
                    named.feedback_learned = int(path.name)
                    named.save()
                path.unlink()
            if named.catch_up():
                named.save()
            if register:
                named.register(lambda model: register_version(self.name, model))
                if not (named.waiting and named.waiting.events and not named.waiting.counts_events):
                    unfinished.unlink()
            self.model = named.model
            return self.model

    def _learn_file(self, named: NamedStream, content: bytes) -> None:
        assert named.model
        model, entries = named.model, [entry for line in content.splitlines() if (entry := _whole(line))]
        events = model.events_of([entry["event"] or {} for entry in entries], learning=True)
        ready, faults = [], []
        for index, entry in enumerate(entries):
            tokens = None if entry["event"] is None else events[index]
            arrival = Arrival(entry["id"], entry["time"], tokens, entry["label"])
            if entry["id"] is None:
                ready.append(arrival)
                continue
            named.waiting = named.waiting or Waiting(self.wait)
            if fault := named.waiting.add(arrival):
                faults.append(Malformed(0, fault, json.dumps(entry)))
        named.set_aside("feedback", faults)
        named.learn_arrivals("feedback", ready)
        named.learn_due()


def _whole(line: bytes) -> dict[str, Any] | None:
    """None for a line that a kill cut short, which was never acknowledged."""
    with contextlib.suppress(ValueError):
        return json.loads(line)
    return None
