"""The smallest stored model, for tests of whatever serves all kinds."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from worthit import registry
from worthit.experiments import Challenge, Challenger, HeldOut
from worthit.storage import load_folder, save_folder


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

    def challenge(self, champion, reference):
        """The value is the error on every row, and the baseline's is 10."""
        rows = HeldOut(np.zeros(9), np.full(9, 10))
        challenger = Challenger(registry.create("metric", "mae"), rows, np.full(9, self.value))
        return challenger.decide(champion and Challenge(np.full(9, champion.value), unseen=np.ones(9, bool)))
