"""Checks of a `distortion` plugin."""

from typing import Any

import numpy as np

from worthit.testing.kit import require

_SEEDS = range(8)
_BARS = (22, 57, 71, 118)


def keeps_the_shape_and_type(distortion: Any) -> None:
    for image in (_bars(), _bars()[:, :8].copy(), np.zeros((40, 900, 3), np.uint8)):
        for result in _results(distortion, image):
            got = f"{getattr(result, 'dtype', type(result).__name__)} of shape {np.shape(result)}"
            fits = isinstance(result, np.ndarray) and result.shape == image.shape and result.dtype == np.uint8
            require(fits, f"it was given uint8 of shape {image.shape}, and returned {got}")


def leaves_its_input_alone(distortion: Any) -> None:
    image = _bars()
    distortion.distort(image, np.random.default_rng(0))
    require(np.array_equal(image, _bars()), "it changed its input in place")


def draws_only_from_the_given_generator(distortion: Any) -> None:
    same = np.array_equal(_results(distortion, _bars()), _results(distortion, _bars()))
    require(same, "one seed gave two pictures; take every random number from rng")


def changes_the_picture(distortion: Any) -> None:
    changed = any(not np.array_equal(result, _bars()) for result in _results(distortion, _bars()))
    require(changed, "it returned the picture as it was, for every seed")


def keeps_characters_in_their_columns(distortion: Any) -> None:
    """The labels' splits are copied to the new picture, so they must still be true of its middle rows."""
    wanted = _profile(_bars())
    likeness = np.median([abs(_profile(result) @ wanted) for result in _results(distortion, _bars())])
    require(likeness > 0.5, f"the strokes moved sideways or vanished: correlation {likeness:.2f}, under 0.5")


def _bars() -> np.ndarray:
    image = np.full((40, 140, 3), (220, 210, 190), np.uint8)
    for x in _BARS:
        image[6:34, x : x + 6] = (20, 30, 70)
    return image


def _results(distortion: Any, image: np.ndarray) -> list[np.ndarray]:
    return [distortion.distort(image.copy(), np.random.default_rng(seed)) for seed in _SEEDS]


def _profile(image: np.ndarray) -> np.ndarray:
    columns = image[16:24].mean((0, 2))
    columns -= columns.mean()
    return columns / (np.linalg.norm(columns) + 1e-9)
