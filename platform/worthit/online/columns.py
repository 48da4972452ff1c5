"""Gives the columns of every table the names under which the model first met them."""

from collections.abc import Sequence

from worthit.data.files.names import match_columns
from worthit.online.settings import folded


def aligned(columns: Sequence[str], has_header: bool, known: Sequence[str], target: str | None) -> list[str]:
    """By name in any spelling; with no header by place, with or without the target among them."""
    if has_header:
        spelled = {column: name for name, column in match_columns(columns, known).items()}
        return [spelled.get(column, column) for column in columns]
    for names in (known, [name for name in known if folded(name) != target]):
        if len(names) == len(columns):
            return list(names)
    return list(columns)
