"""Text as a coverage mask that knows where each of its characters and lines is, through any bending."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from worthit_plugins.ocr.synthesis.fonts import EM, Font
from worthit_plugins.ocr.synthesis.sampling import log_uniform, pick

_BORDER = 4  # Room for bolder strokes.


@dataclass(frozen=True)
class Ink:
    """`quads` has four corners, clockwise from top left, for each character of `words`, then for each line."""

    mask: np.ndarray
    words: tuple[str, ...]
    quads: np.ndarray

    @property
    def characters(self) -> np.ndarray:
        return self.quads[: sum(map(len, self.words))]

    @property
    def lines(self) -> np.ndarray:
        return self.quads[sum(map(len, self.words)) :]

    def resized(self, x_scale: float, y_scale: float) -> Ink:
        height, width = self.mask.shape
        size = max(round(width * x_scale), 2), max(round(height * y_scale), 2)
        mask = cv2.resize(
            self.mask, size, interpolation=cv2.INTER_AREA if y_scale < 0.7 else cv2.INTER_LINEAR
        )
        return Ink(mask, self.words, self.quads * (size[0] / width, size[1] / height))

    def tilted(self, rotation: float, shear: float, perspective: float) -> Ink:
        """Seen from an angle. `perspective` is how much taller the left end is than the middle."""
        height, width = self.mask.shape
        cos, sin = math.cos(rotation), math.sin(rotation)
        matrix = np.array(
            [[cos, shear * cos - sin, 0], [sin, shear * sin + cos, 0], [2 * perspective / width, 0, 1]]
        )
        matrix = matrix @ [[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]]
        outline = cv2.perspectiveTransform(rectangle(0, 0, width, height)[None], matrix)[0]
        low, high = outline.min(0), outline.max(0)
        matrix = np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]]) @ matrix
        mask = cv2.warpPerspective(self.mask, matrix, (int(high[0] - low[0]) + 1, int(high[1] - low[1]) + 1))
        return Ink(mask, self.words, cv2.perspectiveTransform(self.quads, matrix))

    def wobbled(self, rng: np.random.Generator) -> Ink:
        """With strokes nudged by a pixel or two, which makes letter shapes that none of the fonts has."""
        height, width = self.mask.shape
        nudges = rng.standard_normal((2, 4, width // 14 + 2), np.float32) * rng.uniform(0.6, 1.7)
        x, y = (cv2.resize(field, (width, height), interpolation=cv2.INTER_CUBIC) for field in nudges)
        x += np.arange(width, dtype=np.float32)
        y += np.arange(height, dtype=np.float32)[:, None]
        return Ink(cv2.remap(self.mask, x, y, cv2.INTER_LINEAR), self.words, self.quads)

    def arched(self, angle: float) -> Ink:
        """Set along `angle` radians of a circle: a rainbow if positive, else a smile."""
        height, width = self.mask.shape
        radius = math.copysign(max(width / abs(angle), 1.5 * height), angle)
        turn, reach = (self.quads[..., 0] - width / 2) / radius, radius - (self.quads[..., 1] - height / 2)
        quads = np.stack([reach * np.sin(turn), -reach * np.cos(turn)], -1)
        low, high = quads.min((0, 1)) - _BORDER, quads.max((0, 1)) + _BORDER
        x, y = (np.arange(low[axis], high[axis], dtype=np.float32) for axis in (0, 1))
        sign = math.copysign(1, radius)
        source_x = width / 2 + radius * np.arctan2(sign * x, -sign * y[:, None])
        source_y = height / 2 + radius - sign * np.hypot(x, y[:, None])
        return Ink(cv2.remap(self.mask, source_x, source_y, cv2.INTER_LINEAR), self.words, quads - low)


def rectangle(x0: float, y0: float, x1: float, y1: float) -> np.ndarray:
    """The corners of a box, clockwise from top left."""
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float)


def typeset(text: str, font: Font, rng: np.random.Generator) -> Ink:
    """One line, with random tracking and weight. Characters that the font lacks are left out."""
    words = ["".join(c for c in word if c in font.characters) for word in text.split()]
    words = [word for word in words if word] or ["a"]
    tracking = EM * (log_uniform(0.08, 0.6, rng) if rng.random() < 0.1 else rng.uniform(-0.05, 0.07))
    weight = pick((1, 1, 2, 2, 3, 4), rng) if rng.random() < 0.3 else 0
    initial = rng.uniform(1.15, 1.45) if text.isupper() and rng.random() < 0.1 else 1.0
    bounce = 2.0 if rng.random() < 0.05 else 0.0
    tracking += 0.7 * weight
    space = EM * log_uniform(0.19, 0.6, rng) + 1.5 * max(tracking, 0)

    placed, cells, pen = [], [], 0.0
    for word in words:
        for index, character in enumerate(word):
            glyph, scale = font.glyph(character), initial if index == 0 else 1.0
            mask = glyph.mask if scale == 1 else cv2.resize(glyph.mask, None, fx=scale, fy=scale)
            x = round(pen + glyph.left * scale)
            y = round(glyph.top * scale + (rng.normal(0, bounce) if bounce else 0))
            placed.append((mask, x, y))
            start, pen = pen - tracking / 2, pen + max(glyph.advance * scale + tracking, 4)
            # Inside a word a character reaches to its neighbours; at the ends it stops with its ink.
            left = x if index == 0 else start
            right = x + mask.shape[1] if index == len(word) - 1 else pen - tracking / 2
            cells.append((min(left, right - 3), y, right, y + mask.shape[0]))
        pen += space

    x0, x1 = min(x for _, x, _ in placed), max(x + mask.shape[1] for mask, x, _ in placed)
    y0, y1 = min(cell[1] for cell in cells), max(cell[3] for cell in cells)
    canvas = _overlay([(mask, x - x0 + _BORDER, y - y0 + _BORDER) for mask, x, y in placed], _BORDER)
    if weight:
        canvas = cv2.dilate(canvas, np.ones((int(rng.integers(1, min(weight, 3) + 2)), weight + 1), np.uint8))
    boxes = np.array([*cells, (x0, y0, x1, y1)], float)
    quads = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) - (x0 - _BORDER, y0 - _BORDER)
    return Ink(canvas, tuple(words), quads)


def stack(lines: list[Ink], leading: int, alignment: float) -> Ink:
    """Lines one under another, `leading` pixels apart; `alignment` is 0 for flush left and 0.5 for centred."""
    width = max(line.mask.shape[1] for line in lines)
    tops = np.cumsum([0] + [line.mask.shape[0] - 2 * _BORDER + leading for line in lines[:-1]])
    corners = [
        (int((width - line.mask.shape[1]) * alignment), int(top))
        for line, top in zip(lines, tops, strict=True)
    ]
    moved = list(zip(lines, corners, strict=True))
    quads = [line.characters + at for line, at in moved] + [line.lines + at for line, at in moved]
    mask = _overlay([(line.mask, *at) for line, at in moved], 0)
    return Ink(mask, tuple(word for line in lines for word in line.words), np.concatenate(quads))


def _overlay(placed: list[tuple[np.ndarray, int, int]], border: int) -> np.ndarray:
    height = max(y + mask.shape[0] for mask, _, y in placed)
    width = max(x + mask.shape[1] for mask, x, _ in placed)
    canvas = np.zeros((height + border, width + border), np.uint8)
    for mask, x, y in placed:
        under = canvas[y : y + mask.shape[0], x : x + mask.shape[1]]
        np.maximum(under, mask, out=under)
    return canvas
