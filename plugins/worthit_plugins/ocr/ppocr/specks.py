"""Spots rows of specks, which may be print too small or faint for the detector's first look.

Such print is a thin, long band, dense with edges across its length, on ground that has few. This costs a few
milliseconds, and a false alarm costs only a closer look at a small window.
"""

import cv2
import numpy as np

from worthit_plugins.ocr.ppocr.regions import Region
from worthit_plugins.ocr.ppocr.strips import resized

_EDGE = 10  # Grey levels between pixels two apart.
_CONTRAST = 2.4
_THICKNESS = 3, 18


def rows_of_specks(image: np.ndarray, scale: float) -> list[Region]:
    """Level and upright rows in the image resized by `scale`, the likeliest first."""
    grey = cv2.cvtColor(resized(image, scale), cv2.COLOR_RGB2GRAY)
    regions = [
        Region(
            (complex(x, y) if way == 1 else complex(y, x)) / scale, way, length / scale, height / scale, score
        )
        for way, picture in ((1, grey), (1j, cv2.transpose(grey)))
        for x, y, length, height, score in _rows(picture)
    ]
    return sorted(regions, key=lambda region: -region.score)


def _rows(grey: np.ndarray) -> list[list[float]]:
    """Centre x, centre y, length, height and score of each level row."""
    if grey.shape[1] < 8:
        return []
    strength = cv2.absdiff(grey[:, 2:], grey[:, :-2])
    # Against the surroundings, so that texture and noise do not join everything up.
    ground = cv2.blur(strength, (5, 41))
    edges = cv2.compare(strength, cv2.max(cv2.addWeighted(ground, 2, ground, 0, 0), _EDGE), cv2.CMP_GT)
    bands = cv2.threshold(cv2.blur(edges, (15, 3)), 64, 255, cv2.THRESH_BINARY)[1]
    rows = []
    for contour in cv2.findContours(bands, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, length, height = cv2.boundingRect(contour)
        if _THICKNESS[0] <= height <= _THICKNESS[1] and length >= max(4 * height, 24):
            inside = cv2.mean(strength[y : y + height, x : x + length])[0]
            around = cv2.mean(strength[max(y - height, 0) : y + 2 * height, x : x + length])[0]
            contrast = inside / (1 + max(3 * around - inside, 0) / 2)
            if contrast > _CONTRAST:
                rows.append([x + 1 + length / 2, y + height / 2, length, height, contrast * length**0.5])
    return rows
