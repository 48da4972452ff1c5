"""Turns pictures and their ground truth into rows of features and targets for the two networks.

Features are bytes, to keep hundreds of thousands of words in memory. A target that is not known is NaN.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from worthit.training import Batch
from worthit_plugins.ocr.classic import heat, strips
from worthit_plugins.ocr.synthesis.picture import Picture, splits_of

ROW_WIDTH = 256  # Of one training row of the reader: about three words.
TILE = 192  # The side of one training row of the detector.
ZERO, UNIT = 128, 36  # A standardised pixel z is stored as ZERO + UNIT × z.


def to_bytes(standardised: np.ndarray) -> np.ndarray:
    return (standardised * UNIT + (ZERO + 0.5)).clip(0, 255).astype(np.uint8)


def from_bytes(features: np.ndarray) -> np.ndarray:
    """Rows of either network as standardised images."""
    shape = (TILE, TILE) if features.shape[1] == TILE * TILE else (strips.HEIGHT, ROW_WIDTH)
    return (features.reshape(-1, *shape).astype(np.float32) - ZERO) / UNIT


def column_targets(width: int, words: Iterable[tuple[str, np.ndarray, np.ndarray | None]]) -> np.ndarray:
    """Class, split, top and bottom for each column of a strip.

    A word is its text, its splits in columns, and each character's top and bottom as shares of the height.
    """
    targets = np.zeros((width, 4), np.float32)
    targets[:, 2:] = np.nan
    centres = np.arange(width) + 0.5
    for text, splits, extents in words:
        # A split is shared between the two nearest columns, so its position is learned to a fraction of one.
        targets[:, 1] += np.maximum(1 - np.abs(centres[:, None] - splits.clip(0.5, width - 0.5)), 0).sum(1)
        inside = (centres >= splits[0]) & (centres < splits[-1])
        which = splits.searchsorted(centres[inside], "right") - 1
        targets[inside, 0] = np.array([strips.CLASS_OF.get(character, np.nan) for character in text])[which]
        if extents is not None:
            targets[inside, 2:] = extents[which]
    np.minimum(targets[:, 1], 1, out=targets[:, 1])
    return targets


def labelled_strip(picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    strip = strips.to_strip(picture.image)
    (height, width), columns = picture.image.shape[:2], strip.shape[1] // strips.COLUMN
    words = []
    for text, quads in zip(picture.texts, picture.quads_by_word(), strict=True):
        extents = quads[..., 1].reshape(-1, 2, 2).sum(2) / (2 * height)
        words.append((text, splits_of(quads) * columns / width, extents))
    return strip, column_targets(columns, words)


def reader_rows(labelled: Iterable[tuple[np.ndarray, np.ndarray]]) -> Batch:
    """Lays strips end to end and cuts them into equal rows, so that no work is spent on padding."""
    gap = np.full((strips.HEIGHT, strips.GAP), ZERO, np.uint8)
    no_targets = column_targets(strips.GAP // strips.COLUMN, ())
    pixels, targets = [], []
    for strip, columns in labelled:
        pixels += [to_bytes(strip), gap]
        targets += [columns, no_targets]
    missing = -sum(part.shape[1] for part in pixels) % ROW_WIDTH
    joined = np.hstack([*pixels, np.full((strips.HEIGHT, missing), ZERO, np.uint8)])
    features = (
        joined.reshape(strips.HEIGHT, -1, ROW_WIDTH).swapaxes(0, 1).reshape(-1, strips.HEIGHT * ROW_WIDTH)
    )
    rows = np.vstack([*targets, column_targets(missing // strips.COLUMN, ())]).reshape(len(features), -1, 4)
    rows[:, :2] = rows[:, -2:] = np.nan  # The cut may leave too little of a character to tell what it is.
    return Batch(features, rows.reshape(len(features), -1).astype(np.float16))


def detector_rows(tiles: Iterable[tuple[np.ndarray, np.ndarray]]) -> Batch:
    """From pairs of an RGB tile and the outlines of its lines."""
    features, targets = zip(*(_detector_row(*tile) for tile in tiles), strict=True)
    return Batch(np.stack(features), np.stack(targets).astype(np.float16))


def _detector_row(image: np.ndarray, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One tile, and for each of its cells: text or not, the line's log height, the offset to its centre."""
    centres = (np.arange(TILE // heat.CELL) + 0.5) * heat.CELL
    x, y = centres[None, :], centres[:, None]
    targets = np.full((len(centres), len(centres), 3), np.nan, np.float32)
    targets[..., heat.TEXT] = 0
    for quad in lines:
        (x0, y0), (x1, y1) = (quad[0] + quad[3]) / 2, (quad[1] + quad[2]) / 2
        along = (x - x0) / max(x1 - x0, 1)
        left_height, right_height = quad[3, 1] - quad[0, 1], quad[2, 1] - quad[1, 1]
        height = np.maximum(left_height + along.clip(0, 1) * (right_height - left_height), 1)
        offset = (y0 + along * (y1 - y0) - y) / height
        band = (along >= 0) & (along <= 1) & (np.abs(offset) * height < np.maximum(0.25 * height, 2.2))
        # Text a little too small or large belongs to the next scale; finding it here too is no mistake.
        sure, near = band & (height >= 10) & (height <= 26), band & (height >= 6) & (height <= 38)
        targets[near, heat.TEXT] = np.nan
        targets[sure, heat.TEXT] = 1
        targets[near, heat.LOG_HEIGHT] = np.broadcast_to(np.log(height / heat.TYPICAL_HEIGHT), band.shape)[
            near
        ]
        targets[near, heat.OFFSET] = offset[near]
    return to_bytes(heat.local_contrast(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))).ravel(), targets.ravel()
