"""Synthetic training rows, in numbered chunks. A chunk depends only on the fonts, the seed and its number."""

import numpy as np

from worthit_plugins.ocr.classic import targets
from worthit_plugins.ocr.synthesis.fonts import FontShelf
from worthit_plugins.ocr.synthesis.scenes import render_scene
from worthit_plugins.ocr.synthesis.words import render_crop


def reader_chunk(fonts: FontShelf, crops: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return targets.reader_rows(targets.labelled_strip(render_crop(fonts, rng)) for _ in range(crops))


def detector_chunk(fonts: FontShelf, tiles: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rows = []
    for _ in range(tiles):
        # Some tiles have no text, and some have text far too large, which the detector must leave to another scale.
        kind = rng.random()
        blocks, heights = (0, (8, 8)) if kind < 0.12 else (3, (12, 80)) if kind < 0.27 else (4, (8, 28))
        scene = render_scene(
            fonts, rng, shape=(targets.TILE, targets.TILE), text_heights=heights, blocks=blocks
        )
        rows.append(targets.detector_row(scene.image, scene.lines))
    return np.stack([features for features, _ in rows]), np.stack([target for _, target in rows])
