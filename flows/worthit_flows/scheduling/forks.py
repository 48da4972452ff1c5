"""Child processes that start with their parent's imports done, and cannot outlive it."""

import contextlib
import importlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

from worthit.workspace import redact

GRACE_SECONDS = 30


class Fork:
    """Runs a function in a process group of its own. The parent must have no other Python thread."""

    def __init__(self, function: Callable[[], None], lifeline: tuple[int, int]) -> None:
        """`lifeline` is a pipe that only the parent keeps open for writing."""
        self.started = time.monotonic()
        self._kill_at: float | None = None
        # Until the child has its own handlers, a signal would reach the parent's.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        try:
            self.pid = os.fork()
            if not self.pid:
                _be_the_child(function, lifeline, mask)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def stop(self) -> None:
        """Interrupts the function. If it does not end in time, `has_ended` kills it."""
        if self._kill_at is None:
            self._kill_at = time.monotonic() + GRACE_SECONDS
            os.kill(self.pid, signal.SIGTERM)

    def has_ended(self) -> bool:
        """True just once, after which no process of its group is left."""
        if self._kill_at and time.monotonic() > self._kill_at:
            os.kill(self.pid, signal.SIGKILL)
        if not os.waitpid(self.pid, os.WNOHANG)[0]:
            return False
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        return True


def _be_the_child(
    function: Callable[[], None], lifeline: tuple[int, int], mask: set[int | signal.Signals]
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        os.close(lifeline[1])
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        threading.Thread(target=_die_with_parent, args=[lifeline[0]], daemon=True).start()
        importlib.invalidate_caches()
        function()
    except Exception:
        print(redact(traceback.format_exc()), file=sys.stderr)
    finally:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(0)


def _die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)
