"""Loss of sharpness."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Blur:
    """Defocus, camera shake or too few pixels."""

    name: ClassVar[str] = "blur"
    radius: float = option(1.5, "Largest radius, in pixels.", above=0, at_most=50)

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        import cv2

        height, width = image.shape[:2]
        radius, kind = self.radius * rng.uniform(0.25, 1), rng.random()
        if kind < 0.45:
            return cv2.GaussianBlur(image, (0, 0), radius)
        if kind < 0.6:
            streak = 2 * round(1.3 * radius) + 1
            return cv2.blur(image, (streak, 1) if rng.random() < 0.5 else (1, streak))
        coarse = max(round(width / (1 + radius)), 1), max(round(height / (1 + radius)), 1)
        return cv2.resize(cv2.resize(image, coarse, interpolation=cv2.INTER_AREA), (width, height))
