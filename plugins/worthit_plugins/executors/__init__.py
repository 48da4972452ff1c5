"""Places to compute sums over all the data."""

from worthit import hookimpl
from worthit_plugins.executors.dask import Dask
from worthit_plugins.executors.serial import Serial
from worthit_plugins.executors.threads import Threads


@hookimpl
def register_executors() -> list[type]:
    return [Serial, Threads, Dask]
