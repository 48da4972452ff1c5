"""Checks: each reads one kind of evidence and returns findings."""

from worthit import hookimpl
from worthit_plugins.checks.ceiling import Ceiling
from worthit_plugins.checks.data_size import DataSize


@hookimpl
def register_checks() -> list[type]:
    return [Ceiling, DataSize]
