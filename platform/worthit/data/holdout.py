"""What `--validation` names: a fraction to hold out, or data of its own."""

import os
from typing import Any

from worthit.errors import InputError

USUAL_SHARE = 0.2


def is_automatic(validation: Any) -> bool:
    """Whether the choice between folds and one holdout is left to worthit."""
    return isinstance(validation, str) and validation == "auto"


def validation_fraction(validation: Any) -> float | None:
    """None if it is data."""
    if validation is None:
        return 0.0
    if is_automatic(validation):
        return USUAL_SHARE
    if not isinstance(validation, str | int | float) or os.path.exists(str(validation)):  # noqa: PTH110
        return None
    try:
        fraction = float(validation)
    except ValueError:
        return None
    if not 0 <= fraction < 1:
        raise InputError(
            f"--validation must be a file, or a fraction from 0 to below 1 such as 0.2, but got {validation}."
        )
    return fraction
