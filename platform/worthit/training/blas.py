"""Keeps BLAS to one thread while training."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_blas: dict[str, Any] = {"lock": threading.Lock(), "users": 0}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Shards already use every core, and a batch is too small to share: threads would only spin and wait."""
    with _blas["lock"]:
        if not _blas["users"]:
            _blas["threads"] = [pool.get_num_threads() for pool in _thread_pools()]
            for pool in _thread_pools():
                pool.set_num_threads(1)
        _blas["users"] += 1
    try:
        yield
    finally:
        with _blas["lock"]:
            _blas["users"] -= 1
            if not _blas["users"]:
                for pool, threads in zip(_thread_pools(), _blas["threads"], strict=True):
                    pool.set_num_threads(threads)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS is not numpy's, and is found only once loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
