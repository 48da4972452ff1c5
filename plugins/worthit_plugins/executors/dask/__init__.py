"""Map-reduce on a Dask cluster."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar

from worthit import missing_extra, option
from worthit.training import Cluster, Executor, LocalWorkers, Shard, Workers


@dataclass(frozen=True)
class Dask(Executor):
    """Workers of a Dask cluster, which read and keep their own shards."""

    name: ClassVar[str] = "dask"

    address: str | None = option(
        None, "HOST:PORT of a running scheduler. By default a local cluster is started."
    )
    workers: int | None = option(
        None,
        "How many workers to start (by default one a core) or, with an address, to wait for.",
        at_least=1,
        at_most=10_000,
    )
    wait: float = option(
        60.0, "Seconds to wait for the scheduler, or for a worker when there is none.", above=0
    )

    def cluster(self, plugins: Iterable[object] = ()) -> AbstractContextManager[Cluster]:
        if not find_spec("distributed"):
            raise missing_extra("The dask executor", "dask")
        from worthit_plugins.executors.dask.connection import connected

        return connected(self.address, self.workers, self.wait, plugins)

    @contextmanager
    def start(self, shards: Sequence[Shard]) -> Iterator[Workers]:
        if _on_a_worker():
            # A trial that was itself sent to the cluster: the other workers have trials of their own.
            yield LocalWorkers(shards, threads=1)
            return
        with self.cluster() as cluster:
            from worthit_plugins.executors.dask.resident import resident_shards

            with resident_shards(cluster, shards) as workers:
                yield workers


def _on_a_worker() -> bool:
    return "distributed" in sys.modules and hasattr(
        sys.modules["distributed"].worker.thread_state, "execution_state"
    )
