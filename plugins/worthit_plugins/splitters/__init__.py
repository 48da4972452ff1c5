"""Ways to choose the rows on which trials are scored."""

from worthit import hookimpl
from worthit_plugins.splitters.auto import AutoSplitter
from worthit_plugins.splitters.by_group import GroupSplitter
from worthit_plugins.splitters.by_time import TimeSplitter
from worthit_plugins.splitters.random import RandomSplitter


@hookimpl
def register_splitters() -> list[type]:
    return [AutoSplitter, RandomSplitter, TimeSplitter, GroupSplitter]
