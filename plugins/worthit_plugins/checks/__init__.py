"""Checks: each reads one kind of evidence and returns findings."""

from worthit import hookimpl
from worthit_plugins.checks.ceiling import Ceiling


@hookimpl
def register_checks() -> list[type]:
    return [Ceiling]
