"""Spares the interpreter work that would take half of the time of importing MLflow and Prefect, or of compiling."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

Result = TypeVar("Result")

# A frame of this many words gets a block of twice the size.
_FRAME_WORDS = 2**16
# A short command then makes no full collection, and young garbage, which may hold arrays, still goes soon.
_COLLECTION_THRESHOLDS = (2000, 20)


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """Pauses the garbage collector. For worthit's own processes; programs that import worthit are left alone."""
    gc.disable()
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    try:
        yield
    finally:
        resume_collecting()


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes objects by the thousand, such as compiling or reading a wide table."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def resume_collecting() -> None:
    """Ends the pause. What was imported meanwhile need never be scanned."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def on_deep_stack(function: Callable[..., Result], /, *arguments: Any, **named: Any) -> Result:
    """Calls the function with room for thousands of frames.

    CPython keeps frames in blocks of 16 KB. It asks the system for a block at each call that crosses into one, and
    gives it back on return, which one command did 46,000 times.
    """
    return function(*arguments, **named)


on_deep_stack.__code__ = on_deep_stack.__code__.replace(co_stacksize=_FRAME_WORDS)
