"""Whole scenes: blocks of text on signs, or straight on a cluttered background, seen in perspective."""

import cv2
import numpy as np

from worthit_plugins.ocr.synthesis.backgrounds import random_colour, surface, texture
from worthit_plugins.ocr.synthesis.fonts import EM, FontSet
from worthit_plugins.ocr.synthesis.ink import Ink, stack, typeset
from worthit_plugins.ocr.synthesis.language import random_line
from worthit_plugins.ocr.synthesis.painting import blend, contrasting, paint, photograph
from worthit_plugins.ocr.synthesis.picture import Picture
from worthit_plugins.ocr.synthesis.sampling import log_uniform, pick

_LINE_HEIGHT = 0.8 * EM  # Of a typical line's ink.


def render_scene(
    fonts: FontSet,
    rng: np.random.Generator,
    *,
    shape: tuple[int, int] = (480, 640),
    text_heights: tuple[float, float] = (16, 64),
    blocks: int = 5,
) -> Picture:
    """A scene with up to `blocks` blocks of text, whose lines are about `text_heights` pixels high."""
    if rng.random() < 0.65:
        canvas = texture(*shape, rng).astype(np.float32)
    else:
        canvas = surface(*shape, random_colour(rng), log_uniform(0.02, 0.5, rng), rng)
    taken = np.zeros(shape, bool)
    texts: list[str] = []
    characters, lines = [np.empty((0, 4, 2))], [np.empty((0, 4, 2))]
    for _ in range(blocks):
        size = log_uniform(*text_heights, rng)
        ink = _block(fonts, size, shape, rng)
        corner = _free_corner(taken, ink.mask.shape, rng)
        if corner is None:
            continue
        (x, y), (height, width) = corner, ink.mask.shape
        pad_x, pad_y = (rng.uniform(0, 1, 2) * size).astype(int)
        sign = np.s_[max(y - pad_y, 0) : y + height + pad_y, max(x - pad_x, 0) : x + width + pad_x]
        if not taken[sign].any() and rng.random() < 0.6:
            canvas[sign] = _signboard(canvas[sign], rng)
        area = np.s_[y : y + height, x : x + width]
        canvas[area] = _write(canvas[area], ink, size, rng)
        taken[area] = True
        texts += ink.words
        characters.append(ink.characters + corner)
        lines.append(ink.lines + corner)
    return Picture(
        photograph(canvas, rng, blur=0.9), tuple(texts), np.concatenate(characters), np.concatenate(lines)
    )


def _block(fonts: FontSet, size: float, shape: tuple[int, int], rng: np.random.Generator) -> Ink:
    font, stretch = fonts.pick(rng), log_uniform(0.7, 1.3, rng)
    room = max(int(shape[1] * rng.uniform(0.4, 0.9) / (0.65 * size * stretch)), 2)
    lines = []
    for _ in range(min(pick((1, 1, 1, 2, 2, 3, 4, 9), rng), max(int(shape[0] / size / 2), 1))):
        text = random_line(int(rng.integers(1, 7)), rng)
        line = typeset(text if len(text) <= room else text[: room + 1].rsplit(" ", 1)[0], font, rng)
        zoom = log_uniform(0.6, 1.5, rng) if rng.random() < 0.2 else 1
        lines.append(line if zoom == 1 else line.resized(zoom, zoom))
    block = stack(lines, int(log_uniform(3, 30, rng)), pick((0, 0.5), rng))
    block = block.resized(stretch * size / _LINE_HEIGHT, size / _LINE_HEIGHT)
    if rng.random() < 0.04:
        return block.arched(pick((1, -1), rng) * rng.uniform(0.3, 0.9))
    rotation = rng.normal(0, pick((0.01, 0.03, 0.12), rng))
    return block.tilted(rotation, rng.normal(0, 0.08), rng.uniform(-0.12, 0.12))


def _free_corner(
    taken: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[int, int] | None:
    slack = np.subtract(taken.shape, shape)
    if slack.min() < 0:
        return None
    for y, x in rng.integers(slack + 1, size=(20, 2)).tolist():
        if not taken[y : y + shape[0], x : x + shape[1]].any():
            return x, y
    return None


def _signboard(behind: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height, width = behind.shape[:2]
    board = surface(height, width, random_colour(rng), pick((0, 0, 0.1, 0.2), rng), rng)
    if rng.random() < 0.4:
        cv2.rectangle(
            board, (0, 0), (width - 1, height - 1), random_colour(rng).tolist(), int(rng.integers(1, 5))
        )
    return board


def _write(behind: np.ndarray, ink: Ink, size: float, rng: np.random.Generator) -> np.ndarray:
    ground, spread = (values.ravel().astype(np.float32) for values in cv2.meanStdDev(behind))
    colour = contrasting(ground, min(35 + spread.mean(), 80), rng)
    # Nobody writes where it cannot be read: clutter too strong for this colour fades behind the text.
    clutter = spread.mean() / np.abs(colour - ground).mean()
    if clutter > 0.25:
        reach = 2 * int(size / 2) + 1
        halo = cv2.blur(cv2.dilate(ink.mask, np.ones((reach, reach), np.uint8)), (reach, reach))
        behind = blend(behind, np.tile(ground, (*ink.mask.shape, 1)), halo * np.float32(1 - 0.25 / clutter))
    return paint(behind, ink.mask, size, colour, rng)
