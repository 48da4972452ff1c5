"""New columns from a table's own."""

from worthit import hookimpl
from worthit_plugins.transforms.ranks import Ranks
from worthit_plugins.transforms.splines import Splines


@hookimpl
def register_transforms() -> list[type]:
    return [Ranks, Splines]
