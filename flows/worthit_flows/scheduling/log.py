"""The installation's log: one line an event, on standard error."""

import contextlib
import sys
from datetime import datetime

from worthit.reporting import printable
from worthit.workspace import redact


def log(message: str) -> None:
    line = f"{datetime.now():%Y-%m-%d %H:%M:%S} {printable(redact(message))}\n"
    # A full disk under the log must not stop the schedule.
    with contextlib.suppress(OSError):
        sys.stderr.write(line)
