"""Workers that are threads of this process."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from worthit.training.executor import Workers
from worthit.training.source import Shard

T = TypeVar("T")
U = TypeVar("U")

# More threads than this would hold more streamed shards at once than bounded memory allows.
_MOST_THREADS = 8


@cache
def usable_cores() -> int:
    from joblib import cpu_count

    return min(cpu_count(), _MOST_THREADS)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Kept between calls, since starting threads costs more than a small gradient. A forked child needs its own.
    return ThreadPoolExecutor(threads, thread_name_prefix="worthit")


def column_threads(rows: int) -> int:
    """For work on columns of this length. On short ones, threads would only wait for each other."""
    return 2 if rows > 25_000 else 1


def in_threads(function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """`map`, in order, with a bounded number of results waiting. The calling thread is one of the threads."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = _pool(threads - 1, os.getpid())
    waiting: deque[list[Any]] = deque()

    def first_result() -> U:
        # Waking a thread takes as long as a small task, so rather than wait, take work that none has begun.
        for task in waiting:
            if waiting[0][0].done():
                break
            if task[0].cancel():
                task[0] = Future()
                task[0].set_result(function(task[1]))
        result: U = waiting.popleft()[0].result()
        return result

    try:
        for item in items:
            waiting.append([pool.submit(function, item), item])
            if len(waiting) > 2 * threads:
                yield first_result()
        while waiting:
            yield first_result()
    finally:
        for future, _ in waiting:
            future.cancel()


class LocalWorkers(Workers):
    """Loads each shard when it is needed and keeps none, so memory stays bounded. By default uses every core."""

    def __init__(self, shards: Sequence[Shard], threads: int | None = None) -> None:
        super().__init__()
        self.shards = shards
        self.threads = (threads or usable_cores()) if len(shards) > 1 else 1

    def map(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        def work(shard: Shard) -> T:
            return function(shard.load(), *arguments)

        return in_threads(work, self.shards, self.threads)
