"""Spreads a flow's trials over the executor's Dask cluster, as Prefect task runs."""

import socket
from collections.abc import Iterable, Iterator, Sequence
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


def cluster_for_trials(count: int) -> "Cluster | None":
    """The cluster to spread this many trials over. A single trial stays here, and spreads its gradient instead."""
    cluster = _cluster.get()
    if cluster is None or count < 2:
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


def spread(cluster: "Cluster", trial: Any, labelled: Sequence[tuple[str, Any]], shared: Any) -> Iterator[Any]:
    """The task's outcome for each labelled item, in order; an exception for one that failed."""
    import cloudpickle

    try:
        from prefect_dask.client import PrefectDaskClient
    except ImportError as error:
        raise missing_extra("Spreading trials over Dask", "dask") from error

    cluster.client.run(keep_offline)
    log.info("Spreading %d trials over the cluster.", len(labelled))
    task = trial.as_prefect_task(_run_trial)
    with PrefectDaskClient(cluster.client.scheduler.address, set_as_default=False) as client:
        # As a task of its own, what the trials share reaches each worker once, and again after a worker's death.
        common = client.submit(bytes, cloudpickle.dumps((trial.function, shared)), pure=False)
        futures = [
            client.submit(task, cloudpickle.dumps(item), common, label, return_type="state", pure=False)
            for label, item in labelled
        ]
        current().tasks_started += len(futures)
        try:
            for future in futures:
                try:
                    yield cloudpickle.loads(cluster.results([future])[0].result())
                except Exception as error:
                    yield error
        finally:
            # A worker may be stopped as soon as the flow ends.
            client.run(send_records, on_error="ignore")


def _run_trial(item: bytes, common: bytes, label: str) -> bytes:
    import cloudpickle

    function, shared = cloudpickle.loads(common)
    with clear_failures():
        return bytes(cloudpickle.dumps(function(cloudpickle.loads(item), *shared)))
