"""Training rows for the two networks, from fonts or from labelled images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from worthit.ocr import Crop, Distortion, Labels, Word, copy_of, crops_of, load_image
from worthit.training import Batch
from worthit_plugins.ocr.classic import strips, targets
from worthit_plugins.ocr.classic.columns import look
from worthit_plugins.ocr.classic.frames import Frame
from worthit_plugins.ocr.synthesis.fonts import FontSet
from worthit_plugins.ocr.synthesis.ink import rectangle
from worthit_plugins.ocr.synthesis.sampling import log_uniform, pick
from worthit_plugins.ocr.synthesis.scenes import render_scene
from worthit_plugins.ocr.synthesis.words import render_crop


def rendered_words(fonts: FontSet, count: int, rng: np.random.Generator) -> Batch:
    return targets.reader_rows(targets.labelled_strip(render_crop(fonts, rng)) for _ in range(count))


def rendered_tiles(fonts: FontSet, count: int, rng: np.random.Generator) -> Batch:
    tiles, side = [], targets.TILE
    for _ in range(count):
        # Some tiles have no text, and some have text far too large, which belongs to another scale.
        kind = rng.random()
        blocks, heights = (0, (8, 8)) if kind < 0.15 else (2, (14, 110)) if kind < 0.35 else (4, (8, 28))
        # The scene is larger than the tile, so that some lines run off its edge.
        scene = render_scene(fonts, rng, shape=(side + 8, side + 40), text_heights=heights, blocks=blocks)
        tiles.append((scene.image[4:-4, 20:-20], scene.lines - (20, 4)))
    return targets.detector_rows(tiles)


def labelled_words(
    labels: Sequence[Labels],
    parameters: np.ndarray,
    distortions: Sequence[Distortion],
    copies: int,
    chunk: int,
    rng: np.random.Generator,
) -> Iterator[Batch]:
    crops = [crop if crop.splits else _aligned(crop, parameters) for crop in crops_of(labels)]
    order = rng.permutation(len(crops) * copies).tolist()
    for start in range(0, len(order), chunk):
        made = (
            copy_of(crops[n // copies], n % copies, distortions, rng) for n in order[start : start + chunk]
        )
        yield targets.reader_rows(map(_labelled_strip, made))


def labelled_tiles(
    labels: Sequence[Labels], copies: int, chunk: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Tiles from all over each photo, most at a scale and place where a labelled word shows."""
    photos = [each for each in labels if each.measure != "cropped" and (each.words or not each.text)]
    order, step = rng.permutation(len(photos)), max(chunk // copies, 1)
    for start in range(0, len(order), step):
        tiles = []
        for photo in (photos[index] for index in order[start : start + step]):
            image = load_image(photo.image)
            tiles += [_tile(image, photo.words, rng) for _ in range(copies)]
        yield targets.detector_rows(tiles)


def _aligned(crop: Crop, parameters: np.ndarray) -> Crop:
    """With the splits at which the reader best sees the labelled text."""
    height, width = crop.image.shape[:2]
    (columns,) = look(crop.image, [Frame.of(Word((0, 0, width, height)))], parameters)
    return replace(crop, splits=columns.to_x(columns.align(crop.text, lenience=0.1)[1]))


def _labelled_strip(crop: Crop) -> tuple[np.ndarray, np.ndarray]:
    strip = strips.to_strip(crop.image)
    columns = strip.shape[1] // strips.COLUMN
    splits = np.array(crop.splits) * columns / crop.image.shape[1]
    return strip, targets.column_targets(columns, [(crop.text, splits, None)])


def _tile(
    image: np.ndarray, words: Sequence[Word], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    size, side = np.array(image.shape[1::-1]), targets.TILE
    if words and rng.random() < 0.75:
        x0, y0, x1, y1 = pick(words, rng).box
        span = side * max(y1 - y0, 4) / log_uniform(9, 27, rng)
        centre = rng.uniform((x0, y0), (x1, y1)) + rng.uniform(-0.4, 0.4, 2) * span
    else:
        span, centre = size.max() * log_uniform(0.15, 1, rng), rng.random(2) * size
    low = np.clip(centre - span / 2, 0, np.maximum(size - span, 0).clip(max=size - 1)).astype(int)
    part = image[low[1] : low[1] + int(span) + 1, low[0] : low[0] + int(span) + 1]
    width, height = np.clip(np.array(part.shape[1::-1]) * side / span, 1, side).astype(int).tolist()
    shrunk = cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA)
    tile = cv2.copyMakeBorder(shrunk, 0, side - height, 0, side - width, cv2.BORDER_REPLICATE)
    scale = np.divide((width, height), part.shape[1::-1])
    return tile, (_lines(words) - low) * scale


def _lines(words: Sequence[Word]) -> np.ndarray:
    """The words' outlines, widened a little so that those of one line meet, as they do in rendered scenes."""
    boxes = [word.box for word in words]
    lines = [rectangle(x0 - 0.15 * (y1 - y0), y0, x1 + 0.15 * (y1 - y0), y1) for x0, y0, x1, y1 in boxes]
    return np.array(lines).reshape(-1, 4, 2)
