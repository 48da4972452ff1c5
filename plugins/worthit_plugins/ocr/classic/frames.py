"""The rectangle, upright or turned, in which a piece of text is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from worthit.ocr import Word

_LEVEL = 0.03  # Text whose slope is smaller counts as upright.
_ALONG = np.linspace(0.05, 0.95, 10)


@dataclass(frozen=True)
class Frame:
    """Points are complex numbers x + iy. That at shares (u, v) of its sides is `origin + u × along + v × down`."""

    origin: complex
    along: complex
    down: complex

    @classmethod
    def of(cls, word: Word) -> Frame:
        first, second, third, fourth = (complex(*corner) for corner in word.outline)
        return cls(first, (second - first + third - fourth) / 2, (fourth - first + third - second) / 2)

    @classmethod
    def around(cls, word: Word, image: np.ndarray, sides: float = 0.15) -> Frame:
        """With margins, since the reader was trained on crops that have them. `sides` is in heights."""
        tight = cls.of(word)
        across = sides * max(tight.height, 1) / max(tight.width, 1)
        loose = tight.part(-across, -0.1, 1 + across, 1.1)
        if word.corners:
            return loose
        height, width = image.shape[:2]
        x0, y0, x1, y1 = (
            min(max(edge, 0), most) for edge, most in zip(loose.word().box, (width, height) * 2, strict=True)
        )
        return cls.of(Word((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))))

    @property
    def width(self) -> float:
        return abs(self.along)

    @property
    def height(self) -> float:
        return abs(self.down)

    def scaled(self, x: float, y: float, shift: complex = 0) -> Frame:
        origin, along, down = (complex(z.real * x, z.imag * y) for z in (self.origin, self.along, self.down))
        return Frame(origin + shift, along, down)

    def part(self, left: float, top: float, right: float, bottom: float) -> Frame:
        origin = self.origin + left * self.along + top * self.down
        return Frame(origin, (right - left) * self.along, (bottom - top) * self.down)

    def word(self, confidence: float = 1.0) -> Word:
        origin, along, down = self.origin, self.along, self.down
        corners = [
            (at.real, at.imag) for at in (origin, origin + along, origin + along + down, origin + down)
        ]
        (x0, x1), (y0, y1) = ((min(values), max(values)) for values in zip(*corners, strict=True))
        outline = tuple(corners) if abs(along.imag) > _LEVEL * along.real else None
        return Word((x0, y0, x1, y1), confidence=confidence, corners=outline)

    def x_at(self, shares: np.ndarray) -> np.ndarray:
        """The x of points on the middle line."""
        return self.origin.real + self.down.real / 2 + shares * self.along.real

    def share_at(self, x: np.ndarray) -> np.ndarray:
        return (x - self.origin.real - self.down.real / 2) / (self.along.real or 1)

    def crop(self, image: np.ndarray) -> np.ndarray:
        """What the frame holds, upright, at its own resolution or 96 pixels high if that is less."""
        scale = min(96 / max(self.height, 1), 1)
        # The bound on the shape keeps a sliver of a box from becoming a strip of any length.
        height = max(round(self.height * scale), 2)
        width = min(max(round(self.width * scale), 2), 250 * height, 30_000)
        return self.view(image, width, height)

    def view(self, image: np.ndarray, width: int, height: int) -> np.ndarray:
        """What the frame holds, upright, in that many pixels."""
        along, down = self.along / width, self.down / height
        first = self.origin + (along + down - 1 - 1j) / 2
        view = np.array([[along.real, down.real, first.real], [along.imag, down.imag, first.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, view, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def unrepeated(
    frames: Sequence[Frame], merits: Sequence[float] | np.ndarray, limit: float, size_ratio: float
) -> list[int]:
    """The positions of the frames that are left when each gives way to those of more merit.

    A frame gives way if a share `limit` of its middle line lies in frames within `size_ratio` of its height.
    """
    origins, alongs, downs = np.array([(x.origin, x.along, x.down) for x in frames], complex).reshape(-1, 3).T
    heights, areas = np.abs(downs), (alongs.conj() * downs).imag
    centres, middles = (
        origins + (alongs + downs) / 2,
        (origins + downs / 2)[:, None] + _ALONG * alongs[:, None],
    )
    kept = np.zeros(len(frames), bool)
    for index in np.argsort(merits)[::-1].tolist():
        rivals = kept & (heights < size_ratio * heights[index]) & (heights[index] < size_ratio * heights)
        # A cross product with one side, over the area, is the distance from the centre as a share of the other.
        offsets, area = (middles[index][:, None] - centres[rivals]).conj(), np.abs(areas[rivals])
        is_inside = np.abs((offsets * downs[rivals]).imag) < 0.5 * area
        is_inside &= np.abs((offsets * alongs[rivals]).imag) < 0.4 * area
        kept[index] = np.count_nonzero(is_inside.any(1)) / len(_ALONG) < limit
    return np.flatnonzero(kept).tolist()
