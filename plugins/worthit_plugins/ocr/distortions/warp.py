"""A change of viewpoint that leaves the middle row's columns in place, so character splits stay true."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Warp:
    """Slants, tilts, bends and rescales the text."""

    name: ClassVar[str] = "warp"
    strength: float = option(0.1, "Largest vertical shift, as a share of the height.", above=0, at_most=0.5)

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        import cv2
        import numpy as np

        height, width = image.shape[:2]
        slant, tilt, bend, zoom = rng.uniform(-self.strength, self.strength, 4).tolist()
        x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        across, down = 2 * x / width - 1, y - height / 2
        # Zooming out by as much as the tilt and bend move keeps the text inside the picture.
        rows = down * (1 + zoom + abs(tilt) + abs(bend)) + height * (tilt * across + bend * (across**2 - 0.5))
        source = x + 2.5 * slant * down, rows + height / 2
        return cv2.remap(image, *source, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
