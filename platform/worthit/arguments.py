"""Arguments that take one value or several."""

from typing import Any


def one_or_many(given: Any) -> list[Any]:
    """The items of a list or tuple. Anything else, such as a text or a data frame, is one item."""
    return list(given) if isinstance(given, list | tuple) else [given]
