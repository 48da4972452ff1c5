"""Finds lines of text: one look at the whole image, small, then a closer look wherever the print is small.

The network's time grows with the pixels that it is given. It notices text 3 or 4 pixels high, but outlines it well
only from about 12. So the first look can be a third of the size that reading small print needs.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from worthit.ocr import Page
from worthit_plugins.ocr.ppocr.networks import Detector
from worthit_plugins.ocr.ppocr.regions import Region, regions_in
from worthit_plugins.ocr.ppocr.strips import resized

Window = tuple[int, int, int, int]

# The first look shrinks the image this much, but keeps the square root of its area within these sides.
_SHRINK = 2.6
_SIDES = 480, 1100
_MAX_ENLARGEMENT = 2.0
_MAX_CLOSE_PIXELS = 6_000_000

# Heights of a grown region, in the pixels that the network was given.
_SMALL, _COMFORTABLE, _LARGE = 14, 22, 80
_MARGIN = 16
_TEXT_SCORE = 0.55


def detect(page: Page, network: Detector, detail: float) -> Page:
    image = page.image
    height, width = image.shape[:2]
    side = math.sqrt(height * width)
    scale = min(detail * float(np.clip(side / _SHRINK, *_SIDES)) / side, _MAX_ENLARGEMENT)
    heat = _heat(network, image, scale)
    regions = regions_in(heat, scale)
    small = [region for region in regions if region.thickness * scale < _SMALL]
    for window in _windows(small, _MARGIN / scale, width, height):
        regions = _looked_closer(network, image, regions, window, scale)
    lines = [region.word(image, confidence=region.score) for region in regions if region.score > _TEXT_SCORE]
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
    boxes = [np.add(np.divide(region.box, cell), [-6, -4, 7, 5]).clip(0).astype(int) for region in regions]
    while True:
        for x0, y0, x1, y1 in boxes:
            mask[y0:y1, x0:x1] = 1
        merged = [(x, y, x + w, y + h) for x, y, w, h, _ in cv2.connectedComponentsWithStats(mask)[2][1:]]
        if len(merged) == len(boxes) and all(mask[y0:y1, x0:x1].all() for x0, y0, x1, y1 in merged):
            corners = (np.minimum(np.multiply(box, cell), [width, height] * 2).astype(int) for box in merged)
            return [(x0, y0, x1, y1) for x0, y0, x1, y1 in corners if x1 > x0 and y1 > y0]
        boxes = merged


def _looked_closer(
    network: Detector, image: np.ndarray, regions: list[Region], window: Window, scale: float
) -> list[Region]:
    """The regions, with those in the window found afresh at a size that suits the small ones."""
    height, width = image.shape[:2]
    heights = [
        each.thickness for each in regions if _inside(each, window) and each.thickness * scale < _SMALL
    ]
    wanted = min(_COMFORTABLE / float(np.quantile(heights or [1], 0.25)), 3 * scale, _MAX_ENLARGEMENT)
    if wanted < 1.3 * scale:
        return regions
    for _ in range(3):
        x0, y0, x1, y1 = window
        zoom = min(wanted, math.sqrt(_MAX_CLOSE_PIXELS / ((x1 - x0) * (y1 - y0))))
        found = regions_in(_heat(network, image[y0:y1, x0:x1], zoom), zoom, complex(x0, y0))
        found = [each for each in found if each.score > _TEXT_SCORE]
        large = [
            each for each in regions if each.score > _TEXT_SCORE and _stays(each, found, window, scale, zoom)
        ]
        found = _outside(found, large)
        # The first look may have caught only a piece of a faint line.
        wider = _widened(window, [each for each in found if each.length > 3 * each.height], width, height)
        if wider == window:
            break
        window = wider
    return large + found


def _stays(region: Region, closer: list[Region], window: Window, scale: float, zoom: float) -> bool:
    """Whether the first look at a region is the better one: the window cuts it, or it is large and no blur of lines."""
    if not _inside(region, window):
        return True
    within = region.holds(np.array([each.centre for each in closer], complex))
    if not within.any():
        return region.thickness * scale >= _SMALL
    lines = [
        each for each, held in zip(closer, within, strict=True) if held and each.length > 3 * each.height
    ]
    return region.thickness * zoom > _LARGE and sum(each.height < region.thickness / 2 for each in lines) < 2


def _outside(regions: list[Region], others: list[Region]) -> list[Region]:
    centres = np.array([region.centre for region in regions], complex)
    held = np.any([np.zeros(len(regions), bool), *(other.holds(centres) for other in others)], axis=0)
    return [region for region, taken in zip(regions, held, strict=True) if not taken]


def _inside(region: Region, window: Window) -> bool:
    x0, y0, x1, y1 = region.box
    slack = region.thickness / 2
    return min(x0 - window[0], y0 - window[1], window[2] - x1, window[3] - y1) > -slack


def _widened(window: Window, lines: list[Region], width: int, height: int) -> Window:
    """Doubled toward each side that a line runs into."""
    x0, y0, x1, y1 = window
    if not lines:
        return window
    boxes = np.array([np.add(line.box, np.multiply([-1, -1, 1, 1], line.height / 4)) for line in lines])
    return (
        max(2 * x0 - x1, 0) if boxes[:, 0].min() < x0 else x0,
        max(2 * y0 - y1, 0) if boxes[:, 1].min() < y0 else y0,
        min(2 * x1 - x0, width) if boxes[:, 2].max() > x1 else x1,
        min(2 * y1 - y0, height) if boxes[:, 3].max() > y1 else y1,
    )
