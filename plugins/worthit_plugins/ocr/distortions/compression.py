"""The blocks and ringing of lossy files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Compression:
    """Saves the picture as a JPEG of random quality."""

    name: ClassVar[str] = "compression"
    quality: int = option(20, "Lowest JPEG quality.", at_least=1, at_most=90)

    def distort(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        import cv2
        import numpy as np

        quality = int(rng.integers(self.quality, 91))
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED))
