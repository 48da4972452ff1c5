"""Finds lines of text: slides the detector over a pyramid, expands the hits, and keeps text-shaped regions."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from scipy.special import expit

from worthit.ocr import Word
from worthit_plugins.ocr.classic import heat
from worthit_plugins.ocr.classic.frames import Frame

_SMALLEST_SIDE = 40
_LARGEST_SIDE = 3200
_SMALL_PRINT = 11.5  # Lines lower than this, in pixels of the finest scale, call for a finer one.


def find_lines(
    image: np.ndarray, parameters: np.ndarray, size: int, step: float, threshold: float
) -> tuple[list[Word], np.ndarray]:
    """The lines, and the highest probability of text at any scale."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    side = max(grey.shape)
    finest = min(size / side, 1.0)
    found: list[Frame] = []
    scores: list[float] = []
    maps: list[np.ndarray] = []

    def look(level: np.ndarray) -> list[float]:
        cells = heat.to_cells(heat.DETECTOR.forward(parameters, heat.local_contrast(level)))
        cells[..., heat.TEXT] = expit(cells[..., heat.TEXT])
        maps.append(cells[..., heat.TEXT])
        zoom = np.divide(grey.shape, level.shape)[::-1]
        lines = list(_regions(cells, threshold))
        found.extend(Frame(line.origin * zoom, line.along * zoom, line.down * zoom) for line, _ in lines)
        scores.extend(score for _, score in lines)
        return [line.height for line, score in lines if score > 0.7 and line.width > 3 * line.height]

    level = _resized(grey, grey.shape, finest)
    heights, scale = look(level), finest
    while min(heights, default=math.inf) < _SMALL_PRINT and (scale := scale * step) <= min(
        2, _LARGEST_SIDE / side
    ):
        heights = look(_resized(grey, grey.shape, scale))
    scale = finest
    while (scale := scale / step) * side >= _SMALLEST_SIDE and scale * min(grey.shape) >= 10:
        look(level := _resized(level, grey.shape, scale))
    heat_map = np.max([cv2.resize(each, maps[0].shape[::-1]) for each in maps], 0)
    return _without_repeats(found, scores), heat_map


def _resized(grey: np.ndarray, full: tuple[int, ...], scale: float) -> np.ndarray:
    height, width = (8 * max(round(length * scale / 8), 1) for length in full)
    return cv2.resize(
        grey, (width, height), interpolation=cv2.INTER_AREA if width < grey.shape[1] else cv2.INTER_LINEAR
    )


def _regions(cells: np.ndarray, threshold: float) -> Iterator[tuple[Frame, float]]:
    hits = (cells[..., heat.TEXT] > threshold).astype(np.uint8)
    expanded = cv2.dilate(hits, np.ones((1, 3), np.uint8))
    count, regions, boxes, _ = cv2.connectedComponentsWithStats(expanded, connectivity=4)
    for region in range(1, count):
        left, top, width, height, _ = boxes[region]
        window = np.s_[top : top + height, left : left + width]
        rows, columns = np.nonzero((regions[window] == region) & (hits[window] > 0))
        if len(rows) < 3:
            continue
        text, log_heights, offsets = cells[window][rows, columns].T
        line_height = heat.TYPICAL_HEIGHT * math.exp(np.clip(np.average(log_heights, weights=text), -2, 2))
        x, y = (left + columns + 0.5) * heat.CELL, (top + rows + 0.5) * heat.CELL + offsets * line_height
        frame = _fitted(x, y, text, line_height)
        # The shape filter: a line is not much taller than wide, and lies nearer level than upright.
        if frame.width > 0.4 * frame.height and abs(frame.along[1]) < frame.along[0]:
            yield frame, float(text.mean())


def _fitted(x: np.ndarray, y: np.ndarray, weights: np.ndarray, height: float) -> Frame:
    """The frame on the least-squares line through the centres that the cells point to."""
    centre = np.array([x @ weights, y @ weights]) / weights.sum()
    dx, dy = x - centre[0], y - centre[1]
    # The ridge keeps a region as short as a letter or two level.
    slope = (weights * dx) @ dy / ((weights * dx) @ dx + 0.05 * height**2 * weights.sum())
    height += 2 * float(np.std(dy - slope * dx))  # Room for a line that bends.
    start, end = dx.min() - heat.CELL / 2, dx.max() + heat.CELL / 2
    down = np.array([-slope, 1]) * height / (1 + slope**2)
    return Frame(centre + start * np.array([1, slope]) - down / 2, (end - start) * np.array([1, slope]), down)


def _without_repeats(frames: list[Frame], scores: list[float]) -> list[Word]:
    """Neighbouring scales find the same line. The surer and longer find stays."""
    merit = [
        score * (frame.width / frame.height) ** 0.15 for frame, score in zip(frames, scores, strict=True)
    ]
    kept: list[int] = []
    corners = np.array([frame.origin for frame in frames]).reshape(-1, 2)
    to_shares = np.linalg.pinv(np.array([[frame.along, frame.down] for frame in frames]).reshape(-1, 2, 2))
    heights = np.array([frame.height for frame in frames])
    for index in np.argsort(merit)[::-1].tolist():
        frame = frames[index]
        middle = frame.origin + frame.down / 2 + np.linspace(0.05, 0.95, 10)[:, None] * frame.along
        shares = (middle - corners[kept, None]) @ to_shares[kept]
        alike = np.abs(np.log(heights[kept] / frame.height)) < math.log(1.5)
        if (np.abs(shares[alike] - 0.5) < (0.5, 0.3)).all(2).any(0).mean() < 0.85:
            kept.append(index)
    return [frames[index].word(scores[index]) for index in kept]
