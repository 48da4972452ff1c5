"""Rotated rectangles around lines of text, and how they come out of the detector's heat map.

The network marks a line's core: its outline moved inward. The core is grown back on every side by
1.5 × area / perimeter, as in Differentiable Binarization.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from worthit.ocr import Box, Word

_CORE = 0.25
_GROWTH = 1.5


@dataclass(frozen=True)
class Region:
    """Points are complex numbers x + iy. `direction` has length 1, and is the way that the text runs."""

    centre: complex
    direction: complex
    length: float
    height: float
    score: float = 1.0

    @classmethod
    def of(cls, word: Word) -> "Region":
        first, second, third, _ = (complex(*corner) for corner in word.outline)
        direction = (second - first) / abs(second - first) if second != first else 1
        return cls((first + third) / 2, direction, max(abs(second - first), 1), max(abs(third - second), 1))

    @property
    def corners(self) -> list[complex]:
        offsets = (complex(x * self.length, y * self.height) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
        return [self.centre + self.direction * offset / 2 for offset in offsets]

    @property
    def box(self) -> Box:
        xs, ys = zip(*((corner.real, corner.imag) for corner in self.corners), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def thickness(self) -> float:
        return min(self.length, self.height)

    @property
    def is_line(self) -> bool:
        return max(self.length, self.height) > 3 * self.thickness

    def turned(self, quarters: int) -> "Region":
        """The same place, read in another direction."""
        length, height = (self.height, self.length) if quarters % 2 else (self.length, self.height)
        return replace(self, direction=self.direction * 1j**quarters, length=length, height=height)

    def holds(self, points: np.ndarray) -> np.ndarray:
        offsets = (points - self.centre) / self.direction
        return (np.abs(offsets.real) < self.length / 2) & (np.abs(offsets.imag) < self.height / 2)

    def word(self, image: np.ndarray, text: str = "", confidence: float = 1.0) -> Word:
        """The box is cut to the image; the corners are not."""
        height, width = image.shape[:2]
        x0, y0, x1, y1 = np.clip(self.box, 0, [width, height] * 2).tolist()
        corners = tuple((corner.real, corner.imag) for corner in self.corners)
        return Word((x0, y0, x1, y1), text, confidence, corners=corners)


def regions_in(heat: np.ndarray, scale: float, origin: complex = 0) -> list[Region]:
    """Each warm patch, in the pixels of an image that was cut at `origin` and resized by `scale`."""
    regions = []
    for contour in cv2.findContours(
        (heat > _CORE).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]:
        x, y, width, height = cv2.boundingRect(contour)
        inside = np.zeros((height, width), np.uint8)
        cv2.drawContours(inside, [contour], 0, 1, cv2.FILLED, offset=(-x, -y))
        score = cv2.mean(heat[y : y + height, x : x + width], inside)[0]
        centre, (along, across), degrees = cv2.minAreaRect(contour)
        along, across = along + 1.5, across + 1.5
        growth = _GROWTH * along * across / (along + across)
        region = Region(
            origin + (complex(*centre) + 0.5 + 0.5j) / scale,
            complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees))),
            (along + growth) / scale,
            (across + growth) / scale,
            score,
        )
        regions.append(max(map(region.turned, range(4)), key=lambda each: each.direction.real))
    return regions
