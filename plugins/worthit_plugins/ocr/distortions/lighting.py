"""Uneven light: pixel × gain + glare, where both vary smoothly over the picture."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Lighting:
    """Patches of shade and glare."""

    name: ClassVar[str] = "lighting"
    strength: float = option(0.6, "Largest share of the light that shade takes away.", above=0, at_most=1)

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        import cv2
        import numpy as np

        grid, size = (int(rng.integers(1, 4)), int(rng.integers(2, 6))), image.shape[1::-1]
        shade, glare = rng.random((2, *grid), np.float32) * (self.strength * rng.uniform(0.3, 1))
        gain, glare = (cv2.merge([cv2.resize(field, size)] * 3) for field in (1 - shade, 250 * glare**2))
        return cv2.convertScaleAbs(image * gain + glare)
