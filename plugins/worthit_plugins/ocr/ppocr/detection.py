"""Finds lines of text: one look at the whole image, small, then a closer look wherever the print is small.

The network's time grows with the pixels that it is given. It notices text 3 or 4 pixels high, but outlines it well
only from about 12. So the first look can be a third of the size that reading small print needs. What is too faint
for it is caught by a cheap search for rows of specks.
"""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import cv2
import numpy as np

from worthit.ocr import Page
from worthit_plugins.ocr.ppocr.networks import Detector
from worthit_plugins.ocr.ppocr.regions import Region, regions_in
from worthit_plugins.ocr.ppocr.specks import rows_of_specks
from worthit_plugins.ocr.ppocr.strips import resized

Window = tuple[int, int, int, int]

# The first look shrinks the image this much, but keeps the square root of its area within these sides.
_SHRINK = 2.6
_SIDES = 480, 1100
_MAX_ENLARGEMENT = 2.0
_MAX_CLOSE_PIXELS = 6_000_000

# Heights of a grown region, in the pixels that the network was given.
_CRUMB, _SMALL, _COMFORTABLE, _LARGE = 6, 14, 22, 80
_MARGIN = 16
_MAX_SPECKS = 8
_MANY = 3
_TEXT_SCORE = 0.55


def detect(page: Page, network: Detector, detail: float) -> Page:
    image = page.image
    height, width = image.shape[:2]
    side = math.sqrt(height * width)
    scale = min(detail * float(np.clip(side / _SHRINK, *_SIDES)) / side, _MAX_ENLARGEMENT)
    heat = _heat(network, image, scale)
    noticed = [each for each in regions_in(heat, scale) if max(each.length, each.height) * scale > _CRUMB]
    regions = [each for each in noticed if each.score > _TEXT_SCORE]
    hints = [each for each in noticed if each.thickness * scale < _SMALL]
    hints += _new(rows_of_specks(image, min(_SHRINK * scale, 1)), regions + hints, 6)[:_MAX_SPECKS]
    margin = _MARGIN / scale
    blurs = [
        each for window in _windows(hints, margin, width, height) for each in _blurs(regions, window, scale)
    ]
    for window in _windows(hints + blurs, margin, width, height):
        heights = [each.thickness for each in hints if _holds(window, each.centre)]
        zoom = min(_COMFORTABLE / float(np.quantile(heights or [1], 0.25)), 3 * scale, _MAX_ENLARGEMENT)
        if zoom > 1.3 * scale:
            regions = _looked_closer(network, image, regions, window, scale, zoom)
    lines = [region.word(image, confidence=region.score) for region in regions]
    return replace(page, words=tuple(lines), heat_map=heat)


def _heat(network: Detector, image: np.ndarray, scale: float) -> np.ndarray:
    small = resized(image, scale)
    height, width = small.shape[:2]
    padded = cv2.copyMakeBorder(small, 0, -height % 32, 0, -width % 32, cv2.BORDER_REPLICATE)
    return np.ascontiguousarray(network(padded)[:height, :width])


def _windows(regions: list[Region], margin: float, width: int, height: int) -> list[Window]:
    """Rectangles that do not overlap, and hold the regions with a margin around each."""
    cell = margin / 4
    mask = np.zeros((math.ceil(height / cell), math.ceil(width / cell)), np.uint8)
    boxes: list[Any] = [
        np.add(np.divide(region.box, cell), [-6, -4, 7, 5]).clip(0).astype(int) for region in regions
    ]
    while True:
        for x0, y0, x1, y1 in boxes:
            mask[y0:y1, x0:x1] = 1
        merged = [(x, y, x + w, y + h) for x, y, w, h, _ in cv2.connectedComponentsWithStats(mask)[2][1:]]
        if len(merged) == len(boxes) and all(mask[y0:y1, x0:x1].all() for x0, y0, x1, y1 in merged):
            corners = (np.minimum(np.multiply(box, cell), [width, height] * 2).astype(int) for box in merged)
            return [(x0, y0, x1, y1) for x0, y0, x1, y1 in corners if x1 > x0 and y1 > y0]
        boxes = merged


def _blurs(regions: list[Region], window: Window, scale: float) -> list[Region]:
    """Among many small lines, a thicker region may be several lines run together, so it gets the closer look too."""
    near = [each for each in regions if any(_holds(window, point) for point in (each.centre, *each.corners))]
    dense = sum(each.thickness * scale < _SMALL for each in near) >= _MANY
    return [each for each in near if dense and each.thickness * scale < _LARGE]


def _looked_closer(
    network: Detector, image: np.ndarray, regions: list[Region], window: Window, scale: float, zoom: float
) -> list[Region]:
    """The regions of a look at `scale`, with those in the window found afresh at `zoom`."""
    height, width = image.shape[:2]
    for _ in range(3):
        x0, y0, x1, y1 = window
        zoom = min(zoom, math.sqrt(_MAX_CLOSE_PIXELS / ((x1 - x0) * (y1 - y0))))
        found = regions_in(_heat(network, image[y0:y1, x0:x1], zoom), zoom, complex(x0, y0))
        found = [each for each in found if each.score > _TEXT_SCORE]
        # Where the window ends with the image, it cuts nothing.
        reach = x0 or -width, y0 or -height, x1 * (1 + (x1 == width)), y1 * (1 + (y1 == height))
        kept = [each for each in regions if _stays(each, found, reach, scale, zoom)]
        found = _new(found, kept)
        # The hint may have been only a piece of a faint line.
        wider = _widened(window, [each for each in found if each.is_line], width, height)
        if wider == window:
            break
        window = wider
    return kept + found


def _stays(region: Region, closer: list[Region], window: Window, scale: float, zoom: float) -> bool:
    """Whether the first look at a region is the better: the window cuts it, or it is large and no blur of lines."""
    if not _inside(region, window):
        return True
    within = list(compress(closer, region.holds(np.array([each.centre for each in closer], complex))))
    if not within:
        return region.thickness * scale >= _SMALL
    words = [each for each in within if each.is_line or each.length > 1.5 * each.height]
    lines = sum(each.thickness < region.thickness / 2 for each in words)
    return region.thickness * zoom > _LARGE and lines < 2


def _new(regions: list[Region], known: list[Region], smaller: float = 4) -> list[Region]:
    """Without pieces of the known ones. A line in their margins, or so many times smaller, is no piece."""
    centres = np.array([each.centre for each in regions], complex)
    sizes = np.array([each.thickness if each.is_line else math.inf for each in regions])
    pieces = np.zeros(len(regions), bool)
    for other in known:
        trim = 0.3 * other.thickness
        body = replace(other, length=other.length - trim, height=other.height - trim)
        pieces |= np.where(
            np.isinf(sizes), other.holds(centres), body.holds(centres) & (sizes > other.thickness / smaller)
        )
    return list(compress(regions, ~pieces))


def _holds(window: Window, point: complex) -> bool:
    return window[0] <= point.real <= window[2] and window[1] <= point.imag <= window[3]


def _inside(region: Region, window: Window) -> bool:
    x0, y0, x1, y1 = region.box
    return min(x0 - window[0], y0 - window[1], window[2] - x1, window[3] - y1) > -region.thickness / 8


def _widened(window: Window, lines: list[Region], width: int, height: int) -> Window:
    """Doubled toward each side that the end of a line runs into."""
    x0, y0, x1, y1 = window
    along = [line if line.length > line.height else line.turned(1) for line in lines]
    ends = np.array(
        [line.centre + way * line.direction * line.length / 2 for line in along for way in (-1, 1)]
    )
    return (
        max(2 * x0 - x1, 0) if any(ends.real < x0) else x0,
        max(2 * y0 - y1, 0) if any(ends.imag < y0) else y0,
        min(2 * x1 - x0, width) if any(ends.real > x1) else x1,
        min(2 * y1 - y0, height) if any(ends.imag > y1) else y1,
    )
