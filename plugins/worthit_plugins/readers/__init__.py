"""File formats."""

from worthit import hookimpl


@hookimpl
def register_readers() -> list[type]:
    return []
