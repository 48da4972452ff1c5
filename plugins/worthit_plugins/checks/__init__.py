"""Checks: each reads one kind of evidence and returns findings."""

from worthit import hookimpl


@hookimpl
def register_checks() -> list[type]:
    return []
