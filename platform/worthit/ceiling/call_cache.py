"""Calls stages so that none is computed twice on the same input, and none can spoil another's input."""

import copy
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from worthit.ceiling.digests import digest_and_size

# What is remembered of earlier examples. The example in hand is always remembered whole.
KEPT_BYTES = 128 * 2**20
_ENTRY_BYTES = 1_000


@dataclass(frozen=True)
class Value:
    """Something that passes between stages, with a digest of its content."""

    content: Any
    digest: bytes
    size: int

    @classmethod
    def of(cls, content: Any) -> "Value":
        try:
            return cls(content, *digest_and_size(content))
        except Exception:
            return cls(content, uuid.uuid4().bytes, KEPT_BYTES)

    def copy(self) -> Any:
        """The content, for a function that may change it in place."""
        try:
            return copy.deepcopy(self.content)
        except Exception:
            return self.content


@dataclass(frozen=True)
class CallResult:
    """What a call returned, or the error that it threw."""

    value: Value | None
    seconds: float
    error: str = ""


class CallCache:
    """The results of named functions, by the content of their input."""

    def __init__(self) -> None:
        self._results: OrderedDict[tuple[str, bytes], CallResult] = OrderedDict()
        self._bytes = 0

    def call(self, name: str, function: Callable[[Any], Any], given: Value) -> CallResult:
        key = name, given.digest
        if key not in self._results:
            self._results[key] = attempt(function, given.copy())
            self._bytes += _size(self._results[key])
        self._results.move_to_end(key)
        return self._results[key]

    def trim(self) -> None:
        """Forgets the oldest results. Called between examples."""
        while self._bytes > KEPT_BYTES:
            self._bytes -= _size(self._results.popitem(last=False)[1])


def attempt(function: Callable[..., Any], *arguments: Any) -> CallResult:
    start = time.perf_counter()
    try:
        output = function(*arguments)
        # A generator could be read only once, and its work would be timed as the next stage's.
        output = list(output) if isinstance(output, Iterator) else output
    except Exception as error:
        return CallResult(None, time.perf_counter() - start, described(error))
    seconds = time.perf_counter() - start
    return CallResult(Value.of(output), seconds)


def described(error: Exception) -> str:
    """Our own errors are whole sentences; any other needs its type."""
    if type(error).__module__.startswith("worthit."):
        return str(error).rstrip(".")
    return f"{type(error).__name__}: {error}"[:300].rstrip(".: ")


def _size(result: CallResult) -> int:
    return _ENTRY_BYTES + (result.value.size if result.value else 0)
