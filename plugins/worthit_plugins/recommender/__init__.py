"""The built-in recommenders."""

from worthit import hookimpl


@hookimpl
def register_recommenders() -> list[type]:
    return []
