"""Turns a mask into paint on a surface, and a surface into a photograph."""

import cv2
import numpy as np

from worthit_plugins.ocr.distortions import Blur, Compression, Lighting, SensorNoise
from worthit_plugins.ocr.synthesis.backgrounds import random_colour, surface
from worthit_plugins.ocr.synthesis.sampling import pick

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def contrasting(colour: np.ndarray, least: float, rng: np.random.Generator) -> np.ndarray:
    """A colour whose brightness differs from that of `colour` by `least` (under 100) or more."""
    while abs(((other := random_colour(rng)) - colour) @ _LUMA) < least:
        pass
    return other


def paint(
    canvas: np.ndarray, mask: np.ndarray, size: float, colour: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`canvas` (floats) with text `size` pixels high on it: plain, dotted, raised, shadowed, outlined or textured."""
    height, width = mask.shape
    if size > 18 and rng.random() < 0.025:
        pitch = max(round(size / 9), 3)
        mask = cv2.dilate(mask, np.ones((2, 2), np.uint8))
        mask[::pitch] = mask[:, ::pitch] = 0
    if rng.random() < 0.05:
        relief = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.03 * size)
        slope_y, slope_x = np.gradient(relief)
        light = (slope_x * rng.uniform(-1, 1) + slope_y * pick((-0.7, 0.7), rng)) * 0.04 * size
        return blend(canvas, np.tile(colour, (height, width, 1)), mask * np.float32(0.4)) + light[..., None]
    if rng.random() < 0.15:
        offset = np.column_stack([np.eye(2), rng.uniform(-0.09, 0.09, 2) * size])
        shadow = cv2.warpAffine(mask, offset, (width, height))
        if rng.random() < 0.5:
            shadow = cv2.GaussianBlur(shadow, (0, 0), 0.04 * size)
        canvas = blend(canvas, np.tile(contrasting(colour, 60, rng), (height, width, 1)), shadow)
    if rng.random() < 0.13:
        reach = 2 * max(round(size * rng.uniform(0.02, 0.08)), 1) + 1
        outline = cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach)))
        if size > 20 and rng.random() < 0.15:
            mask = outline - mask
        else:
            canvas = blend(canvas, np.tile(contrasting(colour, 70, rng), (height, width, 1)), outline)
    grain = rng.uniform(0.1, 0.6) if rng.random() < 0.2 else 0
    return blend(canvas, surface(height, width, colour, grain, rng), mask)


def blend(under: np.ndarray, over: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`over` where the 8-bit `mask` is set, `under` elsewhere."""
    opacity = mask * np.float32(1 / 255)
    return cv2.blendLinear(over, under, opacity, 1 - opacity)


def photograph(canvas: np.ndarray, rng: np.random.Generator, blur: float = 1.5) -> np.ndarray:
    """An 8-bit picture of `canvas`, with some of the faults of a camera."""
    image = canvas.clip(0, 255).astype(np.uint8)
    for distortion, probability in (
        (Lighting(), 0.35),
        (Blur(blur), 0.6),
        (SensorNoise(), 0.3),
        (Compression(), 0.3),
    ):
        if rng.random() < probability:
            image = distortion.distort(image, rng)
    return image
