"""A distortion. Try it: worthit ocr compare-distortions DATA --distortion my-plugin"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from worthit import hookimpl, option

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin:
    """Fades some rows of pixels, as a worn print head does."""

    name: ClassVar[str] = "my-plugin"

    share: float = option(0.15, "The share of the rows that fade.", above=0, at_most=1)

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        worn = image.copy()
        worn[rng.random(len(image)) < self.share] = np.median(image, axis=(0, 1))
        return worn


@hookimpl
def register_distortions() -> list[type]:
    return [MyPlugin]
