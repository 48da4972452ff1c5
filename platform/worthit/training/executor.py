"""The executor contract: map a function over shards, and add the results in shard order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from time import perf_counter
from typing import Any, ClassVar, TypeVar

from worthit.training.aliases import Vector
from worthit.training.source import Shard

T = TypeVar("T")


class Workers(ABC):
    """Holders of a source's shards. `seconds` adds up the time spent in "map", "reduce" and "transfer"."""

    def __init__(self) -> None:
        self.seconds = {"map": 0.0, "reduce": 0.0, "transfer": 0.0}

    @abstractmethod
    def map(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        """`function(shard.load(), *arguments)` for each shard, in shard order. All of these can be pickled."""

    def total(self, function: Callable[..., Vector], *arguments: Any) -> Vector:
        """The sum of what `map` gives, added in shard order."""
        started, adding = perf_counter(), 0.0
        results = self.map(function, *arguments)
        total = next(results).copy()
        for result in results:
            before = perf_counter()
            total += result
            adding += perf_counter() - before
        self.seconds["reduce"] += adding
        self.seconds["map"] += perf_counter() - started - adding
        return total


class Cluster(ABC):
    """Dask workers that take any work: feature statistics, and whole trials. `client` is Dask's own."""

    client: Any

    @abstractmethod
    def require(self, plugins: Iterable[object]) -> None:
        """Raises `InputError` unless every worker has the same code for these plugins."""

    @abstractmethod
    def results(self, futures: Sequence[Any]) -> list[Any]:
        """Waits for the futures' values, but not forever on a cluster that has lost its workers."""

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`function(item)` for each item, on the workers."""
        return self.results([self.client.submit(function, item, pure=False) for item in items])


@dataclass(frozen=True)
class Executor(ABC):
    """A place to compute sums over all the data."""

    name: ClassVar[str]

    @abstractmethod
    def start(self, shards: Sequence[Shard]) -> AbstractContextManager[Workers]:
        """Workers that hold these shards until the block ends."""

    def cluster(self, plugins: Iterable[object] = ()) -> AbstractContextManager[Cluster | None]:
        """The cluster behind this executor, if it has one. A flow holds it open, and names the plugins it will use."""
        return nullcontext()
