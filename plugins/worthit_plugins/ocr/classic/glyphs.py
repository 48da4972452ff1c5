"""Finds the glyphs of print on a plain ground, as connected components of ink.

Where that works, it says exactly where a line ends and where its gaps are, which the networks only estimate.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from worthit_plugins.ocr.classic.frames import Frame

_HEIGHT = 36  # Of the line, in pixels of the window in which it is thresholded.
_MARGIN = 22  # Above and below it, in the same pixels.
_REACHES = (2, 8, 32)  # How far past the line's ends the window goes, in heights, until the text stops.
_INK = 0.33  # The threshold, as a share of the contrast.
_NOISE = 0.15  # A plain ground varies by less than this share of the contrast.
_LEAST_CONTRAST = 30
_SMALLEST = 10.5  # In lower lines, in pixels of the image, a threshold breaks and joins letters at random.


@dataclass(frozen=True)
class Glyphs:
    """A line's tight frame, and the left, top, right and bottom of each glyph in heights of that frame.

    Glyphs that touch count as one. `baseline` is a depth from the top, in the same unit.
    """

    frame: Frame
    boxes: np.ndarray
    baseline: float

    def part(self, start: int, end: int) -> "Glyphs":
        """Some of the glyphs, in a frame as high as the line's."""
        boxes, scale = self.boxes[start:end], self.frame.height / self.frame.width
        left, right = boxes.item(0, 0), boxes.item(-1, 2)
        frame = self.frame.part(left * scale, 0, right * scale, 1)
        return replace(self, frame=frame, boxes=boxes - (left, 0, left, 0))

    def edges_in(self, frame: Frame) -> np.ndarray:
        """Each glyph's left and right, as shares of another frame that runs the same way."""
        return frame.share_at(self.frame.x_at(self.boxes[:, ::2] * self.frame.height / self.frame.width))


def glyphs_along(grey: np.ndarray, line: Frame) -> Glyphs | None:
    """The glyphs in a roughly placed frame and on past its ends. None unless it holds one line of clean print."""
    length = max(round(_HEIGHT * line.width / max(line.height, 1)), 1)
    for reach in _REACHES if line.height > 0.8 * _SMALLEST else ():
        side, above = reach * _HEIGHT, _MARGIN / _HEIGHT
        window = line.part(-side / length, -above, 1 + side / length, 1 + above)
        width, height = length + 2 * side, _HEIGHT + 2 * _MARGIN
        ink = _ink(window.view(grey, width, height), side, side + length) if width < 30_000 else None
        boxes = None if ink is None else _line_of(ink, side, side + length)
        if boxes is None:
            return None
        (left, top), (right, bottom) = boxes.min(0)[:2].tolist(), boxes.max(0)[2:].tolist()
        if min(left, width - right) > bottom - top:
            frame = window.part(left / width, top / height, right / width, bottom / height)
            scaled = (boxes - (left, top, left, top)) / (bottom - top)
            return Glyphs(frame, *_levelled(scaled)) if frame.height >= _SMALLEST else None
    return None


def stray_marks(grey: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The boxes of what could be characters in the `free` pixels, highest first, if most of the ground is plain."""
    small = cv2.resize(grey, (48, 48), interpolation=cv2.INTER_NEAREST)
    ground = cv2.medianBlur(small, 25)
    if (cv2.absdiff(small, ground) < _LEAST_CONTRAST / 3).mean() < 0.6:
        return np.empty((0, 4))
    distance = cv2.absdiff(grey, cv2.resize(ground, grey.shape[::-1]))
    ink = (distance > 1.5 * _LEAST_CONTRAST).astype(np.uint8)
    _, _, stats, centres = cv2.connectedComponentsWithStats(ink)
    x, y, width, height, area = stats[1:][free[tuple(centres[1:, ::-1].astype(int).T)]].T
    is_dot = (area > 0.7 * width * height) & (width > 0.88 * height)
    boxes = np.column_stack([x, y, x + width, y + height])[(height >= 9) & (width < 2 * height) & ~is_dot]
    return boxes[np.argsort(boxes[:, 1] - boxes[:, 3], kind="stable")]


def _ink(window: np.ndarray, start: int, end: int) -> np.ndarray | None:
    """Which pixels are ink, if the ground around the line, which lies between two columns, is plain."""
    near = np.s_[_MARGIN - 6 : 6 - _MARGIN, start - 8 : end + 8]
    distance = cv2.absdiff(window, np.full_like(window, _quantile(window[near], 0.5)))
    contrast = _quantile(distance[near], 0.98)
    ink = (distance > _INK * contrast).astype(np.uint8)
    ground = distance[near][cv2.dilate(ink[near], np.ones((7, 7), np.uint8)) == 0]
    is_plain = contrast > _LEAST_CONTRAST and (ground > _NOISE * contrast).sum() < 0.02 * len(ground)
    return ink if is_plain else None


def _quantile(pixels: np.ndarray, share: float) -> int:
    """From the histogram, which is many times quicker than sorting."""
    return int(cv2.calcHist([pixels], [0], None, [256], [0, 256]).cumsum().searchsorted(share * pixels.size))


def _line_of(ink: np.ndarray, start: int, end: int) -> np.ndarray | None:
    """The boxes of the glyphs between two columns, and of those that follow on closely at either end."""
    _, components, stats, _ = cv2.connectedComponentsWithStats(ink)
    left, top, width, height, area = stats.T
    right, bottom, middle = left + width, top + height, top + height / 2
    whole = (top > 0) & (bottom < len(ink)) & ((width < 2.5 * _HEIGHT) | (height > 0.4 * _HEIGHT))
    letters = whole & (height > 0.45 * _HEIGHT) & (np.abs(middle - len(ink) / 2) < 0.35 * _HEIGHT)
    letters &= (right > start) & (left < end)
    if not letters.any():
        return None
    highest, lowest = top[letters].min(), bottom[letters].max()
    size, band = lowest - highest, slice(top[letters].max(), bottom[letters].min())
    if band.stop - band.start < 0.3 * size:
        return None
    # A frame or a ring around other ink is no glyph.
    outer = letters[:, None] & (left[:, None] < left) & (right < right[:, None])
    if (outer & (top[:, None] < top) & (bottom < bottom[:, None]) & (height > 0.3 * size)).any():
        return None
    # Dots and commas belong to the line too, but rules and the next line do not.
    own = whole & (middle > highest - 0.3 * size) & (top < lowest - 0.05 * size) & (height < 1.5 * size)
    dots = area > 0.6 * np.maximum(width, height) ** 2
    own &= (bottom > highest) | (dots & (height < 0.35 * size))
    own &= (width < size) | (middle < lowest - 0.2 * size)
    boxes = _merged(np.column_stack([left, top, right, bottom])[own])
    groups = np.cumsum(np.append(0, boxes[1:, 0] - boxes[:-1, 2] > size))
    boxes = boxes[np.isin(groups, groups[(boxes[:, 2] > start) & (boxes[:, 0] < end)])]
    if not len(boxes):
        return None
    # Beside a picture, whole words look like punctuation.
    fragments = height[own & ~dots & (left >= boxes[0, 0]) & (right <= boxes[-1, 2])]
    if (fragments < 0.42 * (boxes[:, 3].max() - boxes[:, 1].min())).sum() > 1 + 0.4 * len(fragments):
        return None
    # Other ink among the glyphs may be a letter that touches a rule. An upright rule alone is harmless.
    among = slice(max(boxes[0, 0] - size // 2, 0), boxes[-1, 2] + size // 2)
    other = (ink[:, among] > 0) & ~own[components[:, among]]
    rules = cv2.dilate(other[highest:lowest].all(0).astype(np.uint8), np.ones((5, 1), np.uint8)).ravel()
    return None if (other[band].any(0) & (rules == 0)).any() else boxes


def _levelled(boxes: np.ndarray) -> tuple[np.ndarray, float]:
    """The boxes with what is left of the line's slope taken out, and the baseline."""
    heights, x = boxes[:, 3] - boxes[:, 1], boxes[:, 0] + boxes[:, 2]
    letters = heights > 0.45 * heights.max()
    baseline = float(np.sort(boxes[letters, 3])[round(0.4 * (letters.sum() - 1))])
    standing = letters & (np.abs(boxes[:, 3] - baseline) < 0.1)
    if standing.sum() < 3:
        return boxes, baseline
    x, bottoms = x - x[standing].mean(), boxes[standing, 3]
    slope = x[standing] @ bottoms / (x[standing] @ x[standing])
    return boxes - np.outer(slope * x, (0, 1, 0, 1)), float(bottoms.mean())


def _merged(boxes: np.ndarray) -> np.ndarray:
    """From left to right. Those that lie over one another, like the parts of a colon, are made one."""
    if not len(boxes):
        return boxes
    boxes = boxes[boxes[:, 0].argsort()]
    widths = boxes[:, 2] - boxes[:, 0]
    shared = np.maximum.accumulate(boxes[:-1, 2]) - boxes[1:, 0]
    firsts = np.flatnonzero(np.append(True, shared < 0.5 * np.minimum(widths[1:], widths[:-1])))
    return np.hstack([np.minimum.reduceat(boxes[:, :2], firsts), np.maximum.reduceat(boxes[:, 2:], firsts)])
