"""Reads an online model of format version 1, whose learner was `linear`, so that it answers as it did."""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields

from worthit.online.events import key_of
from worthit.online.fitting import OnlineFit
from worthit.online.state import MEMORY, MOMENTS, SEEN_COLUMNS, place_of_column


def upgraded(arrays: dict[str, np.ndarray], columns: list[str], fit: OnlineFit) -> dict[str, Any]:
    """One record held the learner's fields too. Those that are new stay 0, with which they have no effect."""
    old = arrays["memory"]
    memory = require_fields(old, MEMORY)
    memory["whole_amount"], memory["whole_category"] = 1.0, 0.5
    learned = {f"learned.{name}": old[name].ravel() for name in old.dtype.names or ()}
    # Only a table's columns were recorded.
    seen = [place_of_column(key_of(name)) for name in columns] or np.arange(SEEN_COLUMNS)
    return {
        **arrays,
        **learned,
        "learned.log_step": old["pace"],
        "memory": memory,
        "numbers": require_fields(arrays["numbers"], MOMENTS),
        "seen": seen,
        "weights": np.pad(arrays["weights"], [(0, 0), (0, fit.learner.extra_columns)]),
    }
