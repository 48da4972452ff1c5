"""Child processes that end with their parent, however it ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any


def start_child(module: str, *arguments: object, **options: Any) -> "subprocess.Popen[bytes]":
    """Starts `python -m module`, with pipes for its input and output.

    In a group of its own it misses Ctrl-C, and so is still there to record the interruption.
    """
    return subprocess.Popen(
        # -P keeps the user's own files from shadowing modules.
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


def when_input_closes(action: Callable[[], object]) -> None:
    """In the child: its input closes when the parent closes it, or dies."""

    def wait() -> None:
        while os.read(0, 1):
            pass
        action()

    threading.Thread(target=wait, daemon=True).start()
