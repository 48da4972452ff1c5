"""The reader network, and the strips of text that it slides along.

For every two pixels of a strip it scores which character is there (or none), whether a split between two
characters is there, and where that character's ink starts and ends vertically.
"""

import cv2
import numpy as np

from worthit_plugins.ocr.classic.network import Conv, Network
from worthit_plugins.ocr.synthesis.language import ALPHABET

HEIGHT = 32
COLUMN = 2  # Pixels for each column of scores.
SQUEEZE = 0.8  # Letters stay legible when narrowed, and the network's work falls in proportion.
GAP = 8  # Blank pixels between strips laid end to end.

SYMBOLS = " " + ALPHABET  # Class 0 is "no character".
CLASSES = len(SYMBOLS)
CLASS_OF = {character: index for index, character in enumerate(SYMBOLS)}
SPLIT, TOP = CLASSES, CLASSES + 1  # The bottom follows the top.
SCORES = CLASSES + 3
EXTENT_SCALE = 4.0  # Top and bottom are scored as this × (share of the height − ½).

READER = Network(
    (
        Conv(24, (4, 4), stride=(2, 2)),
        Conv(48, stride=(2, 2)),
        Conv(64),
        Conv(96, stride=(2, 1)),
        Conv(160, (4, 1), padding=(0, 0)),
        Conv(160, (1, 3), padding=(0, 1), residual=True),
        Conv(160, (1, 3), padding=(0, 2), dilation=(1, 2), residual=True),
        Conv(160, (1, 3), padding=(0, 3), dilation=(1, 3), residual=True),
        Conv(2 * SCORES, (1, 1), padding=(0, 0)),  # Two columns of scores for each four pixels.
    )
)


def to_strip(crop: np.ndarray, stretch: float = 1.0) -> np.ndarray:
    """An RGB crop as the reader sees it: one channel, standardised, and most likely light on dark."""
    height, width = crop.shape[:2]
    size = 4 * max(round(width * HEIGHT / height * SQUEEZE * stretch / 4), 2), HEIGHT
    shrinking = height > 1.4 * HEIGHT
    pixels = cv2.resize(crop, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    colours = pixels.reshape(-1, 3).astype(np.float32)
    colours -= np.array(cv2.mean(pixels)[:3], np.float32)
    # The colours' principal axis separates text from ground even where the two are equally bright.
    variances, axes = cv2.eigen(colours.T @ colours / len(colours))[1:]
    strip = (colours @ axes[0] / np.sqrt(variances[0, 0] + 9)).reshape(HEIGHT, -1)
    # The rim of a crop is mostly ground, and ink covers less of it than ground does.
    rim = (strip[[0, 1, -2, -1]].sum() + strip[:, [0, -1]].sum()) / (4 * size[0] + 2 * HEIGHT)
    skew = (strip * strip * strip).mean()
    return strip if 0.25 * skew > rim else -strip
