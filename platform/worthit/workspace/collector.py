"""The garbage collector takes a third of the time of importing MLflow and Prefect, and finds nothing."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """Pauses the collector. For worthit's own processes; programs that import worthit are left alone."""
    gc.disable()
    try:
        yield
    finally:
        resume_collecting()


def resume_collecting() -> None:
    """Ends the pause. What was imported meanwhile need never be scanned."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
