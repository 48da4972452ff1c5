"""Lengths of time as people write them, and the time that a run may take."""

import contextlib
import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from worthit.errors import InputError

TIME_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NUMBER = r"\d{1,9}(?:\.\d+)?"
_PART = rf"({_NUMBER}) ?([smhdw]) ?"
_LONGEST = 366 * TIME_UNITS["d"]


def seconds_of(length: object, what: str = "The time") -> float:
    """A length of time, given in seconds or with units.

    >>> seconds_of("1h 30m")
    5400.0
    """
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if isinstance(length, str) and re.fullmatch(_NUMBER, length):
        seconds = float(length)
    elif isinstance(length, str) and re.fullmatch(f"(?:{_PART})+", length):
        seconds = sum(float(count) * TIME_UNITS[unit] for count, unit in re.findall(_PART, length))
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds <= _LONGEST:
        raise InputError(
            f'{what} must be above zero and at most a year, like "15s", "2m" or "1h", but got {length!r}.'
        )
    return float(seconds)


@dataclass
class Budget:
    """The clock runs from when the budget is made. It is `time.time()`, which other processes can read too."""

    seconds: float = math.inf
    started: float = field(default_factory=time.time)

    @classmethod
    def of(cls, length: object) -> "Budget":
        """From a TIME such as "15s". None sets no limit."""
        return cls() if length is None else cls(seconds_of(length, "The budget"))

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.seconds)

    @property
    def deadline(self) -> float:
        return self.started + self.seconds

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.time(), 0.0)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For start-up, which a budget does not count."""
        before = time.time()
        yield
        self.started += time.time() - before
