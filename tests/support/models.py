"""The smallest stored model, for tests of whatever serves all kinds."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from worthit.storage import load_folder, save_folder
from worthit.tracking import Contest


@dataclass
class Constant:
    value: float
    kind: ClassVar[str] = "constant"
    input_columns: ClassVar[list[str]] = ["x"]
    output_columns: ClassVar[dict[str, type]] = {"prediction": float}

    def predict(self, frame):
        return pl.DataFrame({"prediction": [float(self.value)] * len(frame)})

    def save(self, folder):
        save_folder(folder, "constant", 1, {"value": self.value})

    @classmethod
    def load(cls, folder):
        return cls(**load_folder(folder, "constant", 1)[0])

    def challenge(self, champion):
        """The value is the loss on every row, and the baseline's is 10."""
        return Contest(np.full(9, self.value), np.full(9, 10), champion and np.full(9, champion.value))
