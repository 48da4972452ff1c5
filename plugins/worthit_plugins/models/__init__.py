"""Functions of one flat parameter vector."""

from worthit import hookimpl


@hookimpl
def register_models() -> list[type]:
    return []
