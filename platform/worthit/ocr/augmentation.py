"""Makes many labelled examples from a few: cuts the words out of labelled images, and distorts them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from PIL import Image

from worthit import registry
from worthit.errors import WorthitError
from worthit.ocr.images import load_image
from worthit.ocr.page import Labels

# Distortions measure in pixels, so every word is brought to one height first.
HEIGHT = 40
_WIDEST = 100 * HEIGHT
_MARGIN = 0.12


class Distortion(Protocol):
    """The contract of a distortion plugin."""

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A new RGB picture of the same shape and text, with each character in the same columns."""


@dataclass(frozen=True, eq=False)
class Crop:
    """The picture of a word or line, with the x of its character boundaries if they are known."""

    image: np.ndarray
    text: str
    splits: tuple[float, ...] | None = None


def choose_distortions(specs: Sequence[str]) -> list[Distortion]:
    """The plugins that the SPECs name. No SPEC stands for every one installed, and `none` for none."""
    chosen = specs or [plugin.name for plugin in registry.available("distortion")]
    return [registry.create("distortion", spec) for spec in chosen if spec != "none"]


def crops_of(labels: Iterable[Labels]) -> Iterator[Crop]:
    """Every labelled word or line that has text and a place in its image."""
    for each in labels:
        words = [word for word in each.words if word.text.strip()]
        if not words:
            continue
        image = Image.fromarray(load_image(each.image))
        for word in words:
            box = (0, 0, *image.size) if each.measure == "cropped" else word.box
            margin = _MARGIN * (box[3] - box[1]) * np.array([-1, -1, 1, 1])
            x0, y0, x1, y1 = np.clip(box + margin, 0, image.size * 2).tolist()
            if min(x1 - x0, y1 - y0) < 2:
                continue
            width = min(max(round((x1 - x0) * HEIGHT / (y1 - y0)), 8), _WIDEST)
            pixels = image.resize((width, HEIGHT), Image.Resampling.BILINEAR, (x0, y0, x1, y1))
            whole = word.splits and len(word.splits) == len(word.text) + 1
            splits = tuple((x - x0) * width / (x1 - x0) for x in word.splits or ()) if whole else None
            yield Crop(np.asarray(pixels), word.text, splits)


def copy_of(crop: Crop, number: int, distortions: Sequence[Distortion], rng: np.random.Generator) -> Crop:
    """Copy 0 is the crop itself. Each other gets one of the distortions, and each of the rest one time in three."""
    if number == 0 or not distortions:
        return crop
    image, certain = crop.image, rng.integers(len(distortions))
    for index, distortion in enumerate(distortions):
        if index == certain or rng.random() < 1 / 3:
            image = distortion.distort(image, rng)
            if (
                not isinstance(image, np.ndarray)
                or image.shape != crop.image.shape
                or image.dtype != np.uint8
            ):
                raise WorthitError(
                    f"The distortion {registry.spec_of(distortion)} must return bytes in the shape that it was given."
                )
    return replace(crop, image=image)
