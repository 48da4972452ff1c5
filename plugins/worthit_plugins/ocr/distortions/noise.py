"""Independent Gaussian noise on each pixel."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from worthit import option


@dataclass(frozen=True)
class Noise:
    """Sensor noise."""

    name: ClassVar[str] = "noise"
    sigma: float = option(9.0, "Largest standard deviation, in grey levels out of 255.", above=0)

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((*image.shape[:2], 1), np.float32) * (self.sigma * rng.uniform(0.2, 1))
        return (image + noise).round().clip(0, 255).astype(np.uint8)
