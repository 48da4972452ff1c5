"""The detector network, and the view of a picture that it slides over.

For every cell of 4 × 4 pixels it scores whether the cell is on the middle band of a line of text 10 to 26
pixels high, how high that line is, and how far off its centre the cell lies.
"""

import cv2
import numpy as np

from worthit_plugins.ocr.classic.network import Conv, Network

CELL = 4
TYPICAL_HEIGHT = 16.0
TEXT, LOG_HEIGHT, OFFSET = range(3)

DETECTOR = Network(
    (
        Conv(32, (8, 8), stride=(4, 4), padding=(2, 2)),
        Conv(32, (1, 1), padding=(0, 0)),
        Conv(48, (4, 4), stride=(2, 2)),
        Conv(48, residual=True),
        Conv(48, padding=(1, 2), dilation=(1, 2), residual=True),
        Conv(48, residual=True),
        Conv(2 * 2 * 3, (1, 1), padding=(0, 0)),  # Four cells of scores for each 8 × 8 pixels.
    )
)


def local_contrast(grey: np.ndarray) -> np.ndarray:
    """Each pixel's difference from its surroundings over their spread, so that faint text counts like bold."""
    detail = grey.astype(np.float32)
    detail -= cv2.blur(detail, (31, 31))
    return detail / cv2.sqrt(cv2.blur(detail * detail, (31, 31)) + 25)


def to_cells(scores: np.ndarray) -> np.ndarray:
    """The network's output (..., rows, columns, 12) as (..., 2 × rows, 2 × columns, 3)."""
    *batch, rows, columns, _ = scores.shape
    return (
        scores.reshape(*batch, rows, columns, 2, 2, 3)
        .swapaxes(-4, -3)
        .reshape(*batch, 2 * rows, 2 * columns, 3)
    )
