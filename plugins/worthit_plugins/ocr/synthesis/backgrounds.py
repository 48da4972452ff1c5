"""Surfaces to write on, and clutter that is not text: procedural textures and three sample photographs."""

from functools import cache

import cv2
import numpy as np

from worthit_plugins.ocr.synthesis.language import package_file
from worthit_plugins.ocr.synthesis.sampling import log_uniform, pick

_SIDE = 384


def random_colour(rng: np.random.Generator) -> np.ndarray:
    """An RGB colour; signs favour near-white, near-black and greys."""
    kind, colour = rng.random(), rng.random(3, np.float32) * 255
    if kind < 0.5:
        return colour
    return colour * 0.15 + (215 if kind < 0.72 else 0 if kind < 0.88 else 215 * rng.random())


def texture(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """A random view, at a random zoom, of one of the textures."""
    turn = rng.uniform(0, 6.3) if rng.random() < 0.3 else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.05)
    zoom = log_uniform(0.3, 1.5, rng)
    cos, sin = zoom * np.cos(turn), zoom * np.sin(turn)
    view = np.array([[cos, -sin, rng.random() * _SIDE], [sin, cos, rng.random() * _SIDE]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        pick(_textures(), rng), view, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT
    )


def surface(
    height: int, width: int, colour: np.ndarray, grain: float, rng: np.random.Generator
) -> np.ndarray:
    """A coloured surface, as floats, through which a share `grain` of a texture shows."""
    if grain < 0.03:
        return np.tile(colour, (height, width, 1))
    pattern = texture(height, width, rng)
    shift = colour - grain * np.array(cv2.mean(pattern)[:3])
    return cv2.transform(pattern.astype(np.float32), np.column_stack([grain * np.eye(3), shift]))


@cache
def _textures() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    files = [package_file("sklearn", f"datasets/images/{name}.jpg") for name in ("china", "china", "flower")]
    files.append(package_file("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"))
    photos = [cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB) for file in files]
    drawn = [draw(rng) for draw in (_clouds, _clouds, _shapes, _shapes, _lattice, _ridges) for _ in range(20)]
    return drawn + [photo for photo in photos if photo is not None] * 10


def _clouds(rng: np.random.Generator) -> np.ndarray:
    """Noise at every scale: stone and foliage, or wood when stretched."""
    roughness, stretch = rng.uniform(0.55, 1.15), pick((1, 1, 1, 6), rng)
    field = np.zeros((_SIDE, _SIDE), np.float32)
    for octave in range(1, 8):
        coarse = rng.standard_normal((2 << octave, max((2 << octave) // stretch, 2)), np.float32)
        field += roughness**octave * cv2.resize(coarse, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)
    mix = 0.5 + 0.5 * np.tanh(field / field.std() * log_uniform(0.4, 3, rng))[..., None]
    return (mix * random_colour(rng) + (1 - mix) * random_colour(rng)).astype(np.uint8)


def _shapes(rng: np.random.Generator) -> np.ndarray:
    """Overlapping things of all sizes, which give the edges and corners of a natural scene."""
    canvas = _clouds(rng)
    for _ in range(int(log_uniform(30, 900, rng))):
        colour, size = random_colour(rng).tolist(), log_uniform(3, 90, rng)
        x, y = rng.integers(_SIDE, size=2).tolist()
        dx, dy = (rng.uniform(0.1, 1, 2) * size + 1).astype(int).tolist()
        thickness, kind = pick((-1, -1, -1, 1, 2, 4), rng), rng.random()
        if kind < 0.35:
            cv2.ellipse(canvas, (x, y), (dx, dy), rng.uniform(0, 180), 0, 360, colour, thickness, cv2.LINE_AA)
        elif kind < 0.7:
            cv2.rectangle(canvas, (x, y), (x + dx, y + dy), colour, thickness)
        else:
            path = (rng.normal(0, size, (3, 2)) + np.array([x, y])).astype(np.int32)
            cv2.polylines(canvas, [path], False, colour, abs(thickness), cv2.LINE_AA)
    return canvas


def _lattice(rng: np.random.Generator) -> np.ndarray:
    """Bricks, windows, railings and holes: the rows of marks most easily taken for text."""
    canvas = cv2.addWeighted(
        _clouds(rng), 0.4, np.full((_SIDE, _SIDE, 3), random_colour(rng), np.uint8), 0.6, 0
    )
    step_x, step_y = int(log_uniform(6, 40, rng)), int(log_uniform(10, 50, rng))
    width, height = int(step_x * rng.uniform(0.2, 0.9)), int(step_y * rng.uniform(0.4, 1))
    colour, stagger, round_marks = random_colour(rng), pick((0, step_x // 2), rng), rng.random() < 0.25
    for row, y in enumerate(range(0, _SIDE, step_y)):
        for x in range(-stagger * (row % 2), _SIDE, step_x):
            shade = (colour + rng.normal(0, 15)).tolist()
            if round_marks:
                cv2.circle(canvas, (x, y), min(width, height) // 2 + 1, shade, -1, cv2.LINE_AA)
            else:
                cv2.rectangle(canvas, (x, y), (x + width, y + height), shade, -1)
    return canvas


def _ridges(rng: np.random.Generator) -> np.ndarray:
    """Frames, ledges and seams: long, rough bands about as thick as a line of text."""
    canvas = cv2.addWeighted(
        _clouds(rng), 0.2, np.full((_SIDE, _SIDE, 3), random_colour(rng), np.uint8), 0.8, 0
    )
    for _ in range(int(rng.integers(6, 30))):
        (x, y), length = rng.integers(_SIDE, size=2).tolist(), int(log_uniform(20, _SIDE, rng))
        band = np.s_[y : y + int(log_uniform(1, 20, rng)), max(x - length, 0) : x + length]
        canvas[band] = cv2.addWeighted(_rough(canvas[band].shape, rng), 0.8, canvas[band], 0.2, 0)
        canvas = np.ascontiguousarray(canvas.swapaxes(0, 1)) if rng.random() < 0.3 else canvas
    return canvas


def _rough(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    grain = log_uniform(1.5, 10, rng)
    speckles = rng.normal(0, log_uniform(3, 70, rng), (int(shape[0] / grain) + 1, int(shape[1] / grain) + 1))
    return (cv2.resize(speckles, shape[1::-1])[..., None] + random_colour(rng)).clip(0, 255).astype(np.uint8)
