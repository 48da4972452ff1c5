"""Nested JSON objects as flat records."""

from collections.abc import Iterator
from typing import Any

from worthit.data.files.limits import past_limit

# Polars takes memory and time far beyond the size of a deeply nested record.
MAX_LEVELS = 32


def flat_record(record: dict[str, Any]) -> dict[str, Any]:
    """Nested objects become `a.b` keys."""
    return dict(_cells(record, "", 1))


def check_levels(levels: int) -> None:
    if levels > MAX_LEVELS:
        raise past_limit("A record", MAX_LEVELS + 1, MAX_LEVELS, "levels of nesting", "Flatten it.")


def _cells(record: dict[str, Any], prefix: str, level: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and level < MAX_LEVELS:
            yield from _cells(value, f"{prefix}{key}.", level + 1)
        else:
            _check_inside(value, level)
            yield prefix + key, value


def _check_inside(value: Any, level: int) -> None:
    if isinstance(value, dict | list):
        check_levels(level + 1)
        for inner in value.values() if isinstance(value, dict) else value:
            _check_inside(inner, level + 1)
