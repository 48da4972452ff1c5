"""Places to compute sums over all the data."""

from worthit import hookimpl
from worthit_plugins.executors.serial import Serial


@hookimpl
def register_executors() -> list[type]:
    return [Serial]
