"""Shards that stay in the workers' memory. When a worker dies, Dask has another read them again."""

import math
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, pairwise
from threading import get_ident
from time import perf_counter
from typing import Any, TypeVar

import cloudpickle
import distributed
from dask.sizeof import sizeof

from worthit.training import Batch, Cluster, Shard, Vector, Workers

T = TypeVar("T")

# A task costs the scheduler a millisecond or two, so it takes several shards, but few enough to spill or lose.
_MOST_SHARDS_A_TASK = 16


class _Group:
    """Loaded shards, with a size that Dask's memory manager can read."""

    def __init__(self, batches: list[Batch]) -> None:
        self.batches = batches

    def __sizeof__(self) -> int:
        return sum(sizeof(part) for batch in self.batches for part in (batch.X, batch.y, batch.weights))


class DaskWorkers(Workers):
    def __init__(self, cluster: Cluster, groups: list[Any]) -> None:
        super().__init__()
        self.cluster = cluster
        self.groups = groups
        self.slowest = 0.0

    def map(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        self.cluster.require(argument for argument in arguments if hasattr(argument, "__dataclass_fields__"))
        call = cloudpickle.dumps((function, arguments))
        futures = self.cluster.client.map(_apply, self.groups, call=call, key="gradient", pure=False)
        busy: Counter[Any] = Counter()
        for results, thread, seconds in self.cluster.results(futures):
            busy[thread] += seconds
            yield from results
        self.slowest = max(busy.values())

    def total(self, function: Callable[..., Vector], *arguments: Any) -> Vector:
        """Map time is the busiest thread's. The rest of the wait is transfer: sending and scheduling."""
        waited = self.seconds["map"]
        total = super().total(function, *arguments)
        self.seconds["transfer"] += max(self.seconds["map"] - waited - self.slowest, 0.0)
        self.seconds["map"] = waited + self.slowest
        return total


@contextmanager
def resident_shards(cluster: Cluster, shards: Sequence[Shard]) -> Iterator[DaskWorkers]:
    """Deals the shards out evenly, and has the workers read them."""
    client = cluster.client
    threads = [worker for worker, count in sorted(client.nthreads().items()) for _ in range(count)] or [None]
    count = min(len(shards), len(threads) * math.ceil(len(shards) / len(threads) / _MOST_SHARDS_A_TASK))
    edges = [len(shards) * index // count for index in range(count + 1)]
    groups = [
        client.submit(
            _load,
            cloudpickle.dumps(shards[start:stop]),
            key=f"shards-{uuid.uuid4().hex}",
            workers=worker,
            allow_other_workers=worker is not None,
        )
        for (start, stop), worker in zip(pairwise(edges), cycle(threads))
    ]
    try:
        workers = DaskWorkers(cluster, groups)
        list(workers.map(len))
        yield workers
    finally:
        for group in groups:
            group.release()


def _load(shards: bytes) -> _Group:
    return _Group([shard.load() for shard in cloudpickle.loads(shards)])


def _apply(group: _Group, call: bytes) -> tuple[list[Any], tuple[str, int], float]:
    started = perf_counter()
    function, arguments = cloudpickle.loads(call)
    results = [function(batch, *arguments) for batch in group.batches]
    return results, (distributed.get_worker().address, get_ident()), perf_counter() - started
