"""Finds lines of text: slides the detector over a pyramid, expands the hits, and keeps text-shaped regions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from worthit.ocr import Word
from worthit_plugins.ocr.classic import heat
from worthit_plugins.ocr.classic.frames import Frame, unrepeated
from worthit_plugins.ocr.classic.tracing import traced

_SMALLEST_SIDE = 40
_LARGEST_SIDE = 3200
_SMALL_PRINT = 11.5  # Lines lower than this, in pixels of the finest scale, call for a finer one.
_SURROUNDINGS = 120  # How far around them it looks, in its own pixels.
_SEED = 0.6  # A region needs one hit this far from the threshold towards certainty.


@dataclass(frozen=True)
class _Line:
    """`seen_height` is in pixels of the scale at which it was found."""

    frame: Frame
    score: float
    seen_height: float

    @property
    def is_small_print(self) -> bool:
        return (
            self.seen_height < _SMALL_PRINT and self.score > 0.75 and self.frame.width > 3 * self.frame.height
        )


def find_lines(
    image: np.ndarray, parameters: np.ndarray, size: int, step: float, threshold: float
) -> tuple[list[Word], np.ndarray]:
    """The lines, and the highest probability of text at any scale of the whole image."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    side, whole = max(grey.shape), np.array([(0, 0), grey.shape[::-1]])
    first = min(size / side, 1.0)
    level = largest = _resized(grey, grey.shape, first)
    finest, heat_map = _slide(level, whole, parameters, threshold)
    lines, scale = list(finest), first
    while (scale := scale / step) * side >= _SMALLEST_SIDE and scale * min(grey.shape) >= 10:
        level = _resized(level, grey.shape, scale)
        found, coarse = _slide(level, whole, parameters, threshold)
        lines += found
        heat_map = np.maximum(heat_map, cv2.resize(coarse, heat_map.shape[::-1]))
    scale = first
    while (small := [x for x in finest if x.is_small_print]) and (scale := scale * step) <= min(
        2, _LARGEST_SIDE / side
    ):
        boxes, reach = np.array([line.frame.word().box for line in small]), _SURROUNDINGS / scale
        (x0, y0), (x1, y1) = window = np.clip(
            [boxes.min(0)[:2] - reach, boxes.max(0)[2:] + reach], *whole
        ).astype(int)
        part = grey[y0:y1, x0:x1]
        finest, _ = _slide(_resized(part, part.shape, scale), window, parameters, threshold)
        # Larger text was found whole at another scale, and the window may cut through it.
        lines += [line for line in finest if line.seen_height < step * _SMALL_PRINT]
    return traced(grey, _without_repeats(lines), largest), heat_map


def _resized(grey: np.ndarray, full: tuple[int, ...], scale: float) -> np.ndarray:
    height, width = (8 * max(round(length * scale / 8), 1) for length in full)
    # Averaging over areas is slow, and needed only where interpolation would skip pixels.
    method = cv2.INTER_AREA if 2.2 * width < grey.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(grey, (width, height), interpolation=method)


def _slide(
    level: np.ndarray, window: np.ndarray, parameters: np.ndarray, threshold: float
) -> tuple[list[_Line], np.ndarray]:
    """The lines and heat map of a picture that shows the part of the image between the `window`'s two corners."""
    cells = heat.to_cells(heat.DETECTOR.forward(parameters, heat.local_contrast(level)))
    cells[..., heat.TEXT] = expit(cells[..., heat.TEXT])
    zoom, corner = ((window[1] - window[0]) / level.shape[::-1]).tolist(), complex(*window[0])
    lines = [
        _Line(frame.scaled(zoom[0], zoom[1], corner), score, frame.height)
        for frame, score in _regions(cells, threshold)
    ]
    return lines, cells[..., heat.TEXT].copy()


def _regions(cells: np.ndarray, threshold: float) -> Iterator[tuple[Frame, float]]:
    hits = (cells[..., heat.TEXT] > threshold).astype(np.uint8)
    expanded = cv2.dilate(hits, np.ones((1, 3), np.uint8))
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(expanded, connectivity=4)
    seeds = cells[..., heat.TEXT] > threshold + _SEED * (1 - threshold)
    for region in np.unique(regions[seeds]).tolist():
        left, top, width, height, _ = boxes[region]
        window = np.s_[top : top + height, left : left + width]
        rows, columns = np.nonzero((regions[window] == region) & (hits[window] > 0))
        if len(rows) < 3:
            continue
        text, log_heights, offsets = cells[window][rows, columns].T
        line_height = heat.TYPICAL_HEIGHT * math.exp(min(max(log_heights @ text / text.sum(), -2), 2))
        x, y = (left + columns + 0.5) * heat.CELL, (top + rows + 0.5) * heat.CELL + offsets * line_height
        frame = _fitted(x, y, text, line_height)
        # The shape filter: a line is not much taller than wide, and lies nearer level than upright.
        if frame.width > 0.4 * frame.height and abs(frame.along.imag) < frame.along.real:
            yield frame, float(text.mean())


def _fitted(x: np.ndarray, y: np.ndarray, weights: np.ndarray, height: float) -> Frame:
    """The frame on the least-squares line through the centres that the cells point to."""
    centre = complex(x @ weights, y @ weights) / float(weights.sum())
    dx, dy = x - centre.real, y - centre.imag
    # The ridge keeps a region as short as a letter or two level.
    slope = float((weights * dx) @ dy / ((weights * dx) @ dx + 0.05 * height**2 * weights.sum()))
    height += 2 * float(np.std(dy - slope * dx))  # Room for a line that bends.
    start, end = float(dx.min()) - heat.CELL / 2, float(dx.max()) + heat.CELL / 2
    direction = complex(1, slope)
    down = 1j * direction * height / (1 + slope**2)
    return Frame(centre + start * direction - down / 2, (end - start) * direction, down)


def _without_repeats(lines: list[_Line]) -> list[Word]:
    """Neighbouring scales find the same line. The surer and longer find stays."""
    merits = [line.score * (line.frame.width / line.frame.height) ** 0.15 for line in lines]
    kept = unrepeated([line.frame for line in lines], merits, limit=0.85, size_ratio=1.5)
    return [lines[index].frame.word(lines[index].score) for index in kept]
