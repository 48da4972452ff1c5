"""Trying again after a failure that may pass."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from worthit.errors import InputError

Result = TypeVar("Result")

_BACKOFF = 4


@dataclass(frozen=True)
class Retries:
    """Up to `count` more tries. The first comes after `delay` seconds, and each wait is four times the last.

    >>> [Retries(2, 5).pause_before(retry) for retry in (1, 2, 3)]
    [5, 20, None]
    """

    count: int
    delay: float

    def pause_before(self, retry: int) -> float | None:
        """The seconds to wait before this retry, counted from 1; None if there are to be no more."""
        return self.delay * _BACKOFF ** (retry - 1) if retry <= self.count else None

    def call(
        self, function: Callable[[], Result], on_retry: Callable[[Exception, float], object] = lambda *_: None
    ) -> Result:
        """Calls the function until it succeeds or the retries are used up. An `InputError` is never retried."""
        pauses = map(self.pause_before, itertools.count(1))
        while True:
            try:
                return function()
            except Exception as error:
                if isinstance(error, InputError) or (pause := next(pauses)) is None:
                    raise
                on_retry(error, pause)
                time.sleep(pause)
