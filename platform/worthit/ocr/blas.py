"""Keeps BLAS on one thread while any OCR stage runs.

The stages' matrices are small, and images are read side by side. More threads only spin, and on a busy machine
they make a stage many times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limits = ExitStack()
_running = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting belongs to the process, so the first thread in makes it, and the last one out undoes it."""
    global _running
    with _lock:
        if not _running:
            _limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limits.close()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
