"""Crops of a character, a word or a short line, as a person or a detector would cut them from a photo."""

import cv2
import numpy as np

from worthit_plugins.ocr.synthesis.backgrounds import random_colour, surface, texture
from worthit_plugins.ocr.synthesis.fonts import Font, FontSet
from worthit_plugins.ocr.synthesis.ink import Ink, typeset
from worthit_plugins.ocr.synthesis.language import ALPHABET, random_line
from worthit_plugins.ocr.synthesis.painting import contrasting, paint, photograph
from worthit_plugins.ocr.synthesis.picture import Picture
from worthit_plugins.ocr.synthesis.sampling import log_uniform, pick

HEIGHT = 36


def render_character(fonts: FontSet, rng: np.random.Generator) -> Picture:
    return render_text(pick(ALPHABET, rng), fonts.pick(rng), rng)


def render_word(fonts: FontSet, rng: np.random.Generator) -> Picture:
    return render_text(random_line(1, rng), fonts.pick(rng), rng)


def render_crop(fonts: FontSet, rng: np.random.Generator) -> Picture:
    """What the reader meets: mostly a word, sometimes a line, sometimes a false alarm with no text."""
    kind = rng.random()
    if kind < 0.05:
        nothing = np.empty((0, 4, 2))
        return Picture(
            photograph(texture(HEIGHT, int(rng.integers(30, 140)), rng), rng), (), nothing, nothing
        )
    words = 1 if kind < 0.8 else int(rng.integers(2, 4))
    return render_text(random_line(words, rng), fonts.pick(rng), rng)


def render_text(text: str, font: Font, rng: np.random.Generator) -> Picture:
    ink = typeset(text, font, rng)
    text_height = float(np.ptp(ink.lines[..., 1]))
    ink = _posed(ink, rng)
    (x0, y0), (x1, y1) = ink.characters.min((0, 1)), ink.characters.max((0, 1))
    looseness = pick((0.08, 0.15, 0.15, 0.25, 0.45), rng)
    margins = rng.uniform(-0.03, looseness, 4) * (1.4, 1, 1.4, 1) * max(text_height, 20)
    x0, y0, x1, y1 = x0 - margins[0], y0 - margins[1], x1 + margins[2], y1 + margins[3]
    scale = HEIGHT / (y1 - y0)
    scales = np.array([scale * log_uniform(0.6, 1.3, rng), scale])
    size = max(round((x1 - x0) * scales[0]), 8), HEIGHT
    # Pixel centres lie half a pixel inside the coordinates that the ground truth uses.
    view = np.column_stack([np.diag(scales), -scales * (x0, y0) + (scales - 1) / 2])
    source = ink.mask if scale > 0.6 else cv2.blur(ink.mask, (3, 3))
    mask = cv2.warpAffine(source, view, size)
    _add_surroundings(mask, source, view, margins * scale, text_height * scale, rng)

    ground = random_colour(rng)
    colour = contrasting(ground, 35, rng)
    grain = np.abs(colour - ground).mean() / 255 * pick((0, 0, 0.1, 0.25, 0.5, 0.8), rng)
    canvas = paint(surface(HEIGHT, size[0], ground, grain, rng), mask, text_height * scale, colour, rng)
    characters, lines = ((quads - (x0, y0)) * scales for quads in (ink.characters, ink.lines))
    return Picture(photograph(canvas, rng), ink.words, characters, lines)


def _posed(ink: Ink, rng: np.random.Generator) -> Ink:
    height, width = ink.mask.shape
    if rng.random() < 0.3:
        ink = ink.wobbled(rng)
    if rng.random() < 0.09:
        ink = ink.arched(pick((1, 1, -1), rng) * min(rng.uniform(0.4, 1.7), 8 * height / width))
    if rng.random() < 0.5:
        steepest = min(0.4, (1.1 if rng.random() < 0.25 else 0.25) * height / width)
        ink = ink.tilted(rng.uniform(-steepest, steepest), rng.normal(0, 0.12), rng.uniform(-0.13, 0.13))
    return ink


def _add_surroundings(
    mask: np.ndarray,
    source: np.ndarray,
    view: np.ndarray,
    margins: np.ndarray,
    size: float,
    rng: np.random.Generator,
) -> None:
    """Draws what a crop catches by accident: the lines above and below, the next word, rules and frames."""
    height, width = mask.shape
    for side in (-1, 1):
        shifts = []
        if rng.random() < 0.2:
            shifts.append((rng.uniform(-0.3, 0.3) * width, side * size * rng.uniform(1.08, 1.35)))
        if rng.random() < 0.15:
            shifts.append((side * (width - margins[0] - margins[2] + size * rng.uniform(0.12, 0.35)), 0))
        for shift in shifts:
            moved = np.column_stack([view[:, :2], view[:, 2] + shift])
            np.maximum(mask, cv2.warpAffine(source, moved, (width, height)), out=mask)
    if rng.random() < 0.2:
        side = int(rng.integers(4))
        depth = int(margins[side] * rng.uniform(0.3, 0.95))
        edge = np.rot90(mask, (side - 1) % 4)
        edge[max(depth - pick((1, 2, 3, HEIGHT), rng), 0) : max(depth, 0)] = rng.integers(100, 256)
