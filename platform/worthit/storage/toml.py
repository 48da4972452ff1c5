"""Reads the TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from worthit.errors import InputError

_MOST_BYTES = 2**20


def read_toml(path: Path) -> dict[str, Any]:
    """The message of an InputError is meant to follow the file's name."""
    try:
        with path.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise InputError(
            "is larger than 1 MB, so it is no experiment file or suite. Its key `data` names the data."
        )
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        hint = " Write a path with forward slashes, or in single quotes." * (b"\\" in content)
        raise InputError(f"is not valid TOML in UTF-8: {error}.{hint}") from None
