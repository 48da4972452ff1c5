"""Child processes that end with their parent, however it ends."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO


def start_child(
    module: str, *arguments: object, env: Mapping[str, str] = os.environ, **options: Any
) -> "subprocess.Popen[bytes]":
    """Starts `python -m module`, with pipes for its input and output.

    In a group of its own it misses Ctrl-C, and so is still there to record the interruption.
    """
    return subprocess.Popen(
        # -P keeps the user's own files from shadowing modules.
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        env={"PYTHONIOENCODING": "utf-8:backslashreplace", **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


def take_input() -> BinaryIO:
    """Standard input, for the caller alone.

    While a thread waits on that pipe, Windows holds up every library and child process that looks at it as it starts.
    """
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)
    return pipe


def parent_pipes() -> tuple[BinaryIO, BinaryIO]:
    """In the child: the pipe from the parent, which closes when that dies, and the one to it.

    From now on, whatever is printed goes to standard error.
    """
    pipes = take_input(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return pipes
