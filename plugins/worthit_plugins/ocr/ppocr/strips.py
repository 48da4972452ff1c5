"""Cuts a region out of an image as a level strip, and finds the ink of each word in it."""

import math

import cv2
import numpy as np

from worthit_plugins.ocr.ppocr.networks import STRIP_HEIGHT
from worthit_plugins.ocr.ppocr.regions import Region

_MAX_WIDTH = 4800


def resized(image: np.ndarray, scale: float) -> np.ndarray:
    """Halving by area is fast and does not alias, which leaves a last small step to interpolation."""
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def strip_of(image: np.ndarray, region: Region) -> np.ndarray:
    """The region, level and 48 pixels high, from the image at its full size."""
    width = int(np.clip(8 * round(region.length / region.height * STRIP_HEIGHT / 8), 16, _MAX_WIDTH))
    left, top, right, bottom = region.box
    x0, y0 = int(np.clip(left - 1, 0, image.shape[1] - 1)), int(np.clip(top - 1, 0, image.shape[0] - 1))
    patch = image[y0 : max(math.ceil(bottom) + 1, y0 + 1), x0 : max(math.ceil(right) + 1, x0 + 1)]
    small = resized(patch, STRIP_HEIGHT / region.height) if region.height > 1.5 * STRIP_HEIGHT else patch
    corners = np.array([(corner.real - x0, corner.imag - y0) for corner in region.corners[:3]])
    corners *= np.divide(small.shape[1::-1], patch.shape[1::-1])
    # OpenCV counts from the centre of the first pixel, and regions from its corner.
    level = np.array([(0, 0), (width, 0), (width, STRIP_HEIGHT)])
    matrix = cv2.getAffineTransform((corners - 0.5).astype(np.float32), (level - 0.5).astype(np.float32))
    return cv2.warpAffine(
        small, matrix, (width, STRIP_HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def ink_box(strip: np.ndarray, start: float, first: float, last: float, end: float) -> tuple[float, ...]:
    """The box of a word that lies between `start` and `end`, and whose outer characters are near `first` and `last`."""
    left = int(start)
    colours = strip[:, left : max(math.ceil(end), left + 1)].astype(np.float32)
    core = colours[8:-8].reshape(-1, 3)
    # The colours' principal axis separates text from ground even where the two are equally bright.
    axis = np.linalg.eigh(np.cov(core.T))[1][:, -1].astype(np.float32)
    grey = cv2.normalize(colours @ axis, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    ink = grey > cv2.threshold(grey[8:-8], 0, 255, cv2.THRESH_OTSU)[0]
    if ink[[2, 4, -5, -3]].mean() > ink[16:-16].mean():
        ink = ~ink
    x, y, width, height, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))[2][1:].T
    x = x + left
    # Strokes reach the middle of the strip. Neighbouring lines do not, and frames run from its top to its bottom.
    strokes = (y < 0.65 * STRIP_HEIGHT) & (y + height > 0.35 * STRIP_HEIGHT) & (height < STRIP_HEIGHT)
    strokes &= (x < last + 8) & (x + width > first - 8)
    if not strokes.any() or np.ptp([*y[strokes], *(y + height)[strokes]]) < 0.3 * STRIP_HEIGHT:
        return max(start, first - 12), 0.12 * STRIP_HEIGHT, min(end, last + 12), 0.88 * STRIP_HEIGHT
    return (
        min(x[strokes].min(), max(first - 4, start)) - 1,
        y[strokes].min() - 1,
        max((x + width)[strokes].max(), min(last + 4, end)) + 1,
        (y + height)[strokes].max() + 1,
    )
