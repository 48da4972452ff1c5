"""Keeps BLAS on one thread while a model trains or an OCR stage runs.

Their matrices are small, and shards or images already use every core. More threads only spin, and on a busy machine
they make the work many times slower.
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
def one_blas_thread(*, with_scipy: bool = True) -> Iterator[None]:
    """The setting belongs to the process, so the first thread in makes it, and the last one out undoes it."""
    global _running
    with _lock:
        if not _running:
            _limits.enter_context(_libraries(with_scipy).limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limits.close()


@cache
def _libraries(with_scipy: bool) -> Any:
    if with_scipy:
        import scipy.linalg  # noqa: F401  (its BLAS is not numpy's, and is found only once loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
