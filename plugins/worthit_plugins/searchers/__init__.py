"""Ways to search the ranges of a SPEC."""

from worthit import hookimpl
from worthit_plugins.searchers.grid import Grid
from worthit_plugins.searchers.parzen import Optuna


@hookimpl
def register_searchers() -> list[type]:
    return [Optuna, Grid]
