"""Errors that name the key of an experiment file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from worthit.errors import InputError
from worthit.workspace import redact


@contextmanager
def at(place: object) -> Iterator[None]:
    """Starts the message of any bad input with where it is: a file, or a key."""
    try:
        yield
    except InputError as error:
        raise InputError(redact(f"{place}: {error}")) from None


def wrong(wanted: str, value: Any) -> InputError:
    written = str(value).lower() if isinstance(value, bool) else repr(value)
    return InputError(f"must be {wanted}, but is {written[:80]}.")


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise wrong("some text in quotes", value)
    return value


def whole_number(value: Any, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise wrong(f"a whole number from {least} to {most}", value)
    return value


def with_underscores(table: Mapping[str, Any]) -> dict[str, Any]:
    """`class-weight` and `class_weight` are one key."""
    spelled: dict[str, Any] = {}
    for key, value in table.items():
        if (plain := key.replace("-", "_")) in spelled:
            raise InputError(f"{plain}: is given twice, with - and with _.")
        spelled[plain] = value
    return spelled
