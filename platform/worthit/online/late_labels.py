"""Joins events with labels that arrive later, by an id, within a waiting window.

Every event is learned when its window ends, in the order of arrival. Learning clicks as they come, and the others
only later, would overstate the click rate.
"""

import math
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from worthit.experiments import seconds_of
from worthit.online.events import Events
from worthit.online.labels import flag_of, label_of

# The clock is the earliest time of this many latest events, so that one wrong time does not end every window.
_CLOCK_EVENTS = 3
# An event that is still far ahead of the clock after this many more has a wrong time.
_STRAGGLER_EVENTS = 1000


class Arrival(NamedTuple):
    """An event, or with no `tokens` a label alone. `time` is NaN if it is unknown."""

    id: str
    time: float
    tokens: np.ndarray | None
    label: str | None


def window_of(wait: str | int) -> tuple[float, bool]:
    """The window's length, and whether it is in events rather than seconds."""
    if str(wait).strip().isdecimal() and int(wait):
        return int(wait), True
    return seconds_of(wait, "The wait, unless a number of events,"), False


@dataclass
class Waiting:
    """The events whose windows are open, and the labels that came before their events."""

    wait: str
    arrived: int = 0
    times: list[float] = field(default_factory=list)
    # Each with its number in the order of arrival.
    events: OrderedDict[str, tuple[int, Arrival]] = field(default_factory=OrderedDict)
    # Each with the clock's reading from which it waits, once there is one.
    early: dict[str, tuple[float | None, Arrival]] = field(default_factory=dict)
    # Labels that found no event in time, since this was opened.
    unmatched: int = 0

    def __post_init__(self) -> None:
        self.length, self.counts_events = window_of(self.wait)
        self.due: list[Arrival] = []

    @property
    def clock(self) -> float:
        return self.arrived if self.counts_events else min(self.times, default=-math.inf)

    def add(self, arrival: Arrival) -> str | None:
        """Returns why it cannot be used, if so."""
        if arrival.id in self.events:
            if arrival.label is None:
                return f"an event with its id, {arrival.id!r:.60}, came before it"
            number, event = self.events[arrival.id]
            self.events[arrival.id] = number, self._labelled(event, arrival)
        elif arrival.tokens is None:
            if arrival.id not in self.early or _plain(arrival.label) != "0":
                self.early[arrival.id] = None, arrival
        elif math.isnan(arrival.time) and not self.counts_events:
            return "its time cannot be read"
        else:
            if arrival.id in self.early:
                arrival = self._labelled(arrival, self.early.pop(arrival.id)[1])
            self.arrived += 1
            self.events[arrival.id] = self.arrived, arrival
            self.times = [*self.times[1 - _CLOCK_EVENTS :], arrival.time]
            self.release(self.clock)
        return None

    def _labelled(self, event: Arrival, label: Arrival) -> Arrival:
        if not self.counts_events and label.time - event.time > self.length:
            self.unmatched += 1
            return event
        # A click stands, whatever else is said of the event.
        return event if event.label and _plain(label.label) == "0" else event._replace(label=label.label)

    def release(self, clock: float) -> None:
        """Moves the events whose windows have ended to `due`."""
        while self.events:
            number, event = next(iter(self.events.values()))
            waited = clock - (number - 1 if self.counts_events else event.time)
            is_stray = waited < -self.length and self.arrived - number > _STRAGGLER_EVENTS
            if not (waited > self.length or is_stray):
                return
            self.events.popitem(last=False)
            self.due.append(event._replace(label=_plain(event.label)))

    def expire_labels(self, clock: float) -> None:
        """Call it only once all that has come is read: a backlog's labels are read long before their events."""
        for key, (since, label) in list(self.early.items()) if clock > -math.inf else ():
            if since is None:
                since = clock if self.counts_events else np.fmax(clock, label.time)
                self.early[key] = since, label
            if clock == math.inf or clock - since > self.length:
                del self.early[key]
                self.unmatched += 1

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        tokens = Events.joined(
            [event.tokens for _, event in self.events.values() if event.tokens is not None]
        )
        content = {"wait": self.wait, "arrived": self.arrived, "times": self.times}
        for name, entries in (("events", self.events), ("early", self.early)):
            content[name] = [(mark, each.id, each.time, each.label) for mark, each in entries.values()]
        return content, {"waiting_tokens": tokens.tokens, "waiting_offsets": tokens.offsets}

    @classmethod
    def from_stored(cls, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Waiting":
        tokens = Events(arrays["waiting_tokens"], arrays["waiting_offsets"])
        events = OrderedDict(
            (key, (number, Arrival(key, time, tokens[index], label)))
            for index, (number, key, time, label) in enumerate(content["events"])
        )
        early: dict[str, tuple[float | None, Arrival]] = {
            key: (since, Arrival(key, time, None, label)) for since, key, time, label in content["early"]
        }
        return cls(content["wait"], content["arrived"], content["times"], events, early)


def _plain(cell: str | None) -> str:
    """An event with no label is a 0, so yes and no must be 1 and 0."""
    flag = 0 if label_of(cell) is None else flag_of(cell)
    return str(cell if flag is None else flag)
