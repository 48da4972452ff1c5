"""Independent Gaussian noise on each pixel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class SensorNoise:
    """Sensor noise."""

    name: ClassVar[str] = "noise"
    sigma: float = option(9.0, "Largest standard deviation, in grey levels out of 255.", above=0)

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        import numpy as np

        noise = rng.standard_normal((*image.shape[:2], 1), np.float32) * (self.sigma * rng.uniform(0.2, 1))
        return (image + noise).round().clip(0, 255).astype(np.uint8)
