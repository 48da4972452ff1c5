"""Everything but the weights that the compiled loop reads and writes, as one record.

A call into compiled code pays for each array that it is given, and a single event takes about as long as
five of them.
"""

import numpy as np

MAX_CLASSES = 1000
MAX_CROSSES = 64
MAX_NAMED_COLUMNS = 1024
MAX_FEATURES = 1 << 18
NUMBER_COLUMNS = 1 << 16
CALIBRATION_BINS = 10
# How much of each error enters the running means of recent errors.
TREND_RATES = (1.0, 0.25, 0.05, 0.005)

# A word or category and how much it counts, or a column and its number. See `tokens` for the key's low byte.
TOKEN = np.dtype([("key", "u8"), ("value", "f8")])
MOMENTS = np.dtype([("key", "u8"), ("count", "f8"), ("mean", "f8"), ("variance", "f8")])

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
        ("recent_loss", "f8"),
        ("usual_loss", "f8"),
        ("loss_variance", "f8"),
        ("boost", "f8"),
        ("pace", "f8"),
        ("pull_variance", "f8"),
        ("class_events", "f8", MAX_CLASSES),
        ("trend", "f8", (MAX_CLASSES, len(TREND_RATES))),
    ]
)

STATE = np.dtype(
    [
        ("memory", MEMORY),
        ("numbers", MOMENTS, NUMBER_COLUMNS),
        # Settings.
        ("rate", "f8"),  # 0 has the loop choose it for each event
        ("rate_delay", "f8"),  # above 0, the step size is rate / (rate_delay + events)
        ("adapts", "f8"),  # 1 lets drift raise the step size
        ("mask", "u8"),
        ("named_count", "i8"),
        ("named", "u8", MAX_NAMED_COLUMNS),
        ("cross_count", "i8"),
        ("crosses", "u8", (MAX_CROSSES, 2)),
        # Room for the event at hand.
        ("scores", "f8", MAX_CLASSES),
        ("answer", "f8", MAX_CLASSES),
        ("tokens", TOKEN, MAX_FEATURES),
        ("keys", "u8", MAX_FEATURES),
        ("values", "f4", MAX_FEATURES),
    ]
)
