"""Work that goes on behind the requests."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from worthit_flows.runtime import describe
from worthit_flows.scheduling.log import log

_STOP_SECONDS = 30


class Repeating:
    """Calls `work` in a thread, with a pause between calls. `problem` is why the latest call failed, if it did."""

    def __init__(self, work: Callable[[], object], seconds: float, consequence: str) -> None:
        self._work, self._seconds, self._consequence = work, seconds, consequence
        self.stopping = threading.Event()
        self.problem = ""

    @contextmanager
    def running(self) -> Iterator[None]:
        """The last call comes when the block ends."""
        thread = threading.Thread(target=self._repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.stopping.set()
            thread.join(_STOP_SECONDS)

    def _repeat(self) -> None:
        while not self.stopping.wait(self._seconds):
            self._call()
        self._call()

    def _call(self) -> None:
        try:
            self._work()
        except Exception as error:
            if (problem := f"{self._consequence} {describe(error)}") != self.problem:
                log(problem)
            self.problem = problem
        else:
            self.problem = ""
