"""Starts or joins a cluster, and shares the connection while any block needs it."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from typing import Any

import dask
import distributed

from worthit import InputError, WorthitError
from worthit.training import Cluster
from worthit_plugins.executors.dask.agreement import check_workers, share_local_plugins

_LOCAL_SETTINGS = {
    # Profiling costs a tenth of a short step, and nobody reads it without a dashboard.
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Otherwise an idle worker may fetch another's shards while it does not yet know that a step is short.
    "distributed.scheduler.default-task-durations": {"gradient": "1ms"},
    "distributed.admin.large-graph-warning-threshold": "1TB",
}


@dataclass
class DaskCluster(Cluster):
    client: Any
    patience: float
    checked: set[type] = field(default_factory=set)

    def require(self, plugins: Iterable[object]) -> None:
        if new := {type(plugin) for plugin in plugins} - self.checked:
            check_workers(self.client, new)
            self.checked |= new

    def results(self, futures: Sequence[Any]) -> list[Any]:
        alone_since = None
        try:
            while futures and not _all_done(futures):
                alone_since = None if self.client.nthreads() else alone_since or time.monotonic()
                if alone_since and time.monotonic() - alone_since > self.patience:
                    raise WorthitError(f"The Dask cluster has had no worker for {self.patience:g} s.")
            return list(futures[0].client.gather(list(futures))) if futures else []
        except distributed.KilledWorker as error:
            raise WorthitError(
                f"Several Dask workers died on one task; check their memory. {error}"
            ) from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise WorthitError("The connection to Dask's scheduler was lost.") from error


def _all_done(futures: Sequence[Any]) -> bool:
    try:
        with futures[0].client.as_current():
            distributed.wait(futures, timeout=1)
    except TimeoutError:
        return False
    return True


_open: ContextVar[dict[tuple[str | None, int | None], DaskCluster] | None] = ContextVar(
    "clusters", default=None
)


@contextmanager
def connected(
    address: str | None, workers: int | None, patience: float, plugins: Iterable[object]
) -> Iterator[DaskCluster]:
    """A cluster whose workers run the same code as this process. Blocks inside this one get the same cluster."""
    already = _open.get() or {}
    with ExitStack() as stack:
        cluster = already.get((address, workers))
        if cluster is None:
            client = _join(stack, address, workers, patience) if address else _start(stack, workers)
            check_workers(client, set())
            stack.enter_context(share_local_plugins(client))
            cluster = DaskCluster(client, patience)
            stack.callback(_open.reset, _open.set({**already, (address, workers): cluster}))
        cluster.require(plugins)
        yield cluster


def _start(stack: ExitStack, workers: int | None) -> Any:
    stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
    # multiprocessing runs the user's script again in each new process, unless the main module goes by this name.
    main = sys.modules["__main__"]
    stack.callback(setattr, main, "__spec__", getattr(main, "__spec__", None))
    main.__spec__ = ModuleSpec("__main__", None)
    # With a host given and no dashboard, Dask does not probe a public address to learn its own.
    cluster = distributed.LocalCluster(
        n_workers=workers or dask.system.CPU_COUNT,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
    client = stack.enter_context(distributed.Client(stack.enter_context(cluster), set_as_default=False))
    cluster.sync(_WithoutHttp.close, cluster.scheduler)
    client.register_plugin(_WithoutHttp())
    return client


class _WithoutHttp(distributed.WorkerPlugin):
    """Dask has no setting that keeps its processes from opening an HTTP port, so each is closed once it is open."""

    async def setup(self, worker: Any) -> None:
        await self.close(worker)

    @staticmethod
    async def close(node: Any) -> None:
        node.http_server.stop()


def _join(stack: ExitStack, address: str, workers: int | None, patience: float) -> Any:
    try:
        client = stack.enter_context(distributed.Client(address, timeout=patience, set_as_default=False))
    except ValueError as error:
        raise InputError(f"dask: address must be HOST:PORT, but got {address!r} ({error}).") from error
    except OSError as error:
        raise WorthitError(
            f"No Dask scheduler answered at {address} in {patience:g} s. Start one with `dask scheduler`."
        ) from error
    try:
        client.wait_for_workers(workers or 1, timeout=patience)
    except TimeoutError as error:
        raise WorthitError(
            f"The scheduler at {address} has {len(client.nthreads())} of {workers or 1} workers after "
            f"{patience:g} s. Start them with `dask worker {address}`."
        ) from error
    return client
