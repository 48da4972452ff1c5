"""Everything but the weights that the compiled loop reads and writes, as one record.

A call into compiled code pays for each array that it is given, and a single event takes about as long as
five of them.
"""

from functools import cache
from typing import Any

import numpy as np

from worthit.online.contracts import MAX_CLASSES, MAX_FEATURES, Learner

MAX_CROSSES = 64
MAX_NAMED_COLUMNS = 1024
NUMBER_COLUMNS = 1 << 16
CALIBRATION_BINS = 10
SEEN_COLUMNS = 1 << 17

# A word or category and how much it counts, or a column and its number. See `tokens` for the key's low byte.
TOKEN = np.dtype([("key", "u8"), ("value", "f8")])
MOMENTS = np.dtype([("key", "u8"), ("count", "f8"), ("mean", "f8"), ("variance", "f8"), ("fractional", "i8")])

# Sums over all events so far. For a numeric target a "hit" is an absolute error.
TOTALS = np.dtype(
    [
        ("events", "f8"),
        ("scored", "f8"),
        ("loss", "f8"),
        ("loss_squared", "f8"),
        ("hits", "f8"),
        ("prior_loss", "f8"),
        ("prior_hits", "f8"),
        ("previous_hits", "f8"),
        ("target", "f8"),
        ("target_squared", "f8"),
        ("bin_events", "f8", CALIBRATION_BINS),
        ("bin_predicted", "f8", CALIBRATION_BINS),
        ("bin_happened", "f8", CALIBRATION_BINS),
    ]
)

# What is learned, and so stored.
MEMORY = np.dtype(
    [
        ("totals", TOTALS),
        ("classes", "i8"),  # 0 for a numeric target
        ("majority", "i8"),
        ("previous", "f8"),
        ("first", "f8"),
        ("target", MOMENTS),
        ("class_events", "f8", MAX_CLASSES),
        # How much a whole number counts as an amount, and as a category.
        ("whole_amount", "f8"),
        ("whole_category", "f8"),
    ]
)


@cache
def state_of(learner: type[Learner]) -> np.dtype:
    return np.dtype(
        [
            ("memory", MEMORY),
            ("numbers", MOMENTS, NUMBER_COLUMNS),
            # By the hash of a column's name, whether an event that was learned had it.
            ("seen", "u1", SEEN_COLUMNS),
            ("learned", learner.learned or [("unused", "f8")]),
            # Settings.
            ("rate", "f8"),  # 0 leaves it to the learner
            ("rate_delay", "f8"),  # above 0, the step size is rate / (rate_delay + events)
            ("adapts", "f8"),  # 1 lets the learner tune itself
            ("mask", "u8"),
            ("named_count", "i8"),
            ("named", "u8", MAX_NAMED_COLUMNS),
            ("cross_count", "i8"),
            ("crosses", "u8", (MAX_CROSSES, 2)),
            # The event at hand.
            ("count", "i8"),
            ("answer", "f8", MAX_CLASSES),
            ("scratch", learner.scratch or [("unused", "f8")]),
            ("tokens", TOKEN, MAX_FEATURES),
            ("keys", "u8", MAX_FEATURES),
            ("values", "f4", MAX_FEATURES),
        ]
    )


def row_of(state: Any, key: np.uint64, output: int) -> np.uint64:
    """The row of a feature's weight for one output."""
    return ((key >> np.uint64(8)) + np.uint64(output)) & state.mask


def outputs_of(state: Any) -> tuple[int, int]:
    """The range of the outputs that need weights: 0 for a number, 1 alone for two classes, or one for each class."""
    return (1 if state.memory.classes == 2 else 0), max(state.memory.classes, 1)


def place_of_column(key: Any) -> Any:
    """In `seen`."""
    return (key >> np.uint64(8)) & np.uint64(SEEN_COLUMNS - 1)
