"""Spreads a flow's trials over the executor's Dask cluster, as Prefect task runs."""

import contextlib
import itertools
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from worthit import registry
from worthit.errors import missing_extra
from worthit.findings import Finding
from worthit.workspace import keep_offline
from worthit_flows.runtime.failures import clear_failures
from worthit_flows.runtime.logs import log
from worthit_flows.runtime.prefect_internals import send_records
from worthit_flows.runtime.session import current

if TYPE_CHECKING:
    from worthit.training import Cluster

_cluster: ContextVar["Cluster | None"] = ContextVar("worthit_cluster", default=None)


@contextmanager
def on_executor(executor: object | None, plugins: Iterable[object]) -> Iterator["Cluster | None"]:
    """Holds the executor's cluster open, if it has one, after checking that its workers have these plugins."""
    if executor is None:
        yield None
        return
    with registry.create("executor", executor).cluster(plugins) as cluster:
        token = _cluster.set(cluster)
        try:
            yield cluster
        finally:
            _cluster.reset(token)


def cluster_for_trials(count: int | None) -> "Cluster | None":
    """The cluster to spread this many trials over. A single trial stays here, and spreads its gradient instead."""
    cluster = _cluster.get()
    if cluster is None or (count is not None and count < 2):
        return None
    from prefect.settings import get_current_settings

    is_private = urlsplit(get_current_settings().api.url or "").hostname in ("127.0.0.1", "localhost", "::1")
    if is_private and set(cluster.client.run(socket.gethostname).values()) != {socket.gethostname()}:
        message = (
            "Trials took turns, since workers on other machines cannot reach a Prefect server on loopback."
        )
        action = "To spread them, set PREFECT_API_URL to a server that the workers can reach."
        current().note([Finding("trials-not-spread", message, action)])
        return None
    return cluster


def spread(
    cluster: "Cluster", trial: Any, items: Iterable[Any], shared: Any, label: Callable[[Any], str]
) -> Iterator[Any]:
    """Each item with the task's outcome, which is an exception for one that failed."""
    import cloudpickle

    try:
        from prefect_dask.client import PrefectDaskClient
    except ImportError as error:
        raise missing_extra("Spreading trials over Dask", "dask") from error

    cluster.client.run(keep_offline)
    log.info("Spreading the trials over the cluster.")
    task = trial.as_prefect_task(_run_trial)
    with PrefectDaskClient(cluster.client.scheduler.address, set_as_default=False) as client:
        # As a task of its own, what the trials share reaches each worker once, and again after a worker's death.
        common = client.submit(bytes, cloudpickle.dumps((trial, shared)), pure=False)
        waiting, in_order = iter(items), isinstance(items, Sequence)
        running: dict[Any, Any] = {}
        try:
            while True:
                places = None if in_order else max(sum(client.nthreads().values()), 1) - len(running)
                for item in itertools.islice(waiting, places and max(places, 0)):
                    content = cloudpickle.dumps(item)
                    running[
                        client.submit(task, content, common, label(item), return_type="state", pure=False)
                    ] = item
                    current().tasks_started += 1
                if not running:
                    return
                future = next(iter(running)) if in_order else _first_done(client, list(running))
                try:
                    outcome = cloudpickle.loads(cluster.results([future])[0].result())
                except Exception as error:
                    outcome = error
                yield running.pop(future), outcome
        finally:
            # A worker may be stopped as soon as the flow ends.
            client.run(send_records, on_error="ignore")


def _first_done(client: Any, futures: list[Any]) -> Any:
    """Or just the first, if the cluster is lost: `Cluster.results` knows how long to wait then."""
    import distributed

    while not (done := [future for future in futures if future.done()]) and client.nthreads():
        with contextlib.suppress(TimeoutError, CancelledError), client.as_current():
            distributed.wait(futures, timeout=1, return_when="FIRST_COMPLETED")
    return (done or futures)[0]


def _run_trial(item: bytes, common: bytes, label: str) -> bytes:
    import cloudpickle

    trial, shared = cloudpickle.loads(common)
    with clear_failures():
        return bytes(cloudpickle.dumps(trial.function(cloudpickle.loads(item), *shared)))
