"""An executor for worthit. It maps a function over shards; the platform adds the results in order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from worthit import hookimpl, option
from worthit.training import Executor, Shard, Workers

WORTHIT_API = 1

T = TypeVar("T")


class ResidentWorkers(Workers):
    def __init__(self, pool: ThreadPoolExecutor, shards: Sequence[Shard]) -> None:
        super().__init__()
        self.pool = pool
        self.batches = list(pool.map(lambda shard: shard.load(), shards))

    def map(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        return self.pool.map(lambda batch: function(batch, *arguments), self.batches)


@dataclass(frozen=True)
class MyPlugin(Executor):
    """Threads that read each shard once, and keep all of them in memory."""

    name: ClassVar[str] = "my-plugin"

    workers: int = option(2, "How many threads.", at_least=1)

    @contextmanager
    def start(self, shards: Sequence[Shard]) -> Iterator[Workers]:
        with ThreadPoolExecutor(self.workers) as pool:
            yield ResidentWorkers(pool, shards)


@hookimpl
def register_executors() -> list[type]:
    return [MyPlugin]
