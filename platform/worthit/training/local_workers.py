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


def in_threads(function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """`map`, in order, with a bounded number of results waiting."""
    waiting: deque[Future[U]] = deque()
    try:
        for item in items:
            waiting.append(_pool(threads, os.getpid()).submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


class LocalWorkers(Workers):
    """Loads each shard when it is needed and keeps none, so memory stays bounded. By default uses every core."""

    def __init__(self, shards: Sequence[Shard], threads: int | None = None) -> None:
        super().__init__()
        self.shards = shards
        self.threads = threads or usable_cores()

    def map(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        def work(shard: Shard) -> T:
            return function(shard.load(), *arguments)

        if self.threads == 1 or len(self.shards) == 1:
            return map(work, self.shards)
        return in_threads(work, self.shards, self.threads)
