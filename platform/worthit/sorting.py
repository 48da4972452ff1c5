"""The order in which people number files."""

import re
from collections.abc import Iterable
from pathlib import Path


def in_natural_order(files: Iterable[Path]) -> list[Path]:
    """By name, with `part-2` before `part-10`."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
