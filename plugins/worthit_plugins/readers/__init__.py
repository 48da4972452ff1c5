"""File formats."""

from worthit import hookimpl
from worthit_plugins.readers.formats import Delimited, Json, JsonLines, Libsvm, Parquet, Xlsx


@hookimpl
def register_readers() -> list[type]:
    return [Delimited, Json, JsonLines, Libsvm, Parquet, Xlsx]
