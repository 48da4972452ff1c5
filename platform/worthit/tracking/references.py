"""How a registered model is referred to, and where its files lie."""

import re

from worthit.tracking.records import CHAMPION

INSIDE_PYFUNC = "data/worthit"


def parse_reference(reference: str) -> tuple[str, str, str]:
    """The name, then "@" and an alias, or "/" and a version."""
    name, *rest = re.split(r"([@/])", reference.removeprefix("models:/"), maxsplit=1)
    separator, which = rest or ("@", CHAMPION)
    return name, separator, which
