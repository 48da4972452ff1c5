"""The stored model of a table: features, target and weights. It takes raw rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from worthit.data import Features, Target
from worthit.data.files.names import distinct
from worthit.findings import Finding
from worthit.storage import load_folder, save_folder
from worthit.tables.predictors import Learned, Predictor, Weights, load_predictor

# Version 1 also had the record of its split in `origin`.
_MODEL_VERSION = 2


@dataclass(frozen=True, eq=False)
class TableModel:
    """`origin` describes the data that it learned from, for comparison with the next version's."""

    kind: ClassVar[str] = "table"

    features: Features
    target: Target
    predictor: Predictor | Learned
    origin: Mapping[str, Any]

    @property
    def input_columns(self) -> list[str]:
        return list(self.features.inputs)

    @property
    def output_columns(self) -> dict[str, type]:
        classes = len(self.target.classes)
        example = self._answers(np.ones((1, classes)) if classes else np.zeros(1))
        return {name: kind.to_python() for name, kind in example.schema.items()}

    def estimates(self, cells: pl.DataFrame, X: Any = None) -> np.ndarray:
        """From parsed cells: numbers in the target's units, or the probability of each class.

        `X` is their matrix, where that is at hand.
        """
        if isinstance(self.predictor, Learned):
            return self.predictor.estimates(cells)
        output = np.asarray(
            self.predictor.predict(self.features.encode(cells) if X is None else X), dtype=float
        )
        return output if self.target.classes else output * self.target.scale + self.target.mean

    def estimates_of(self, data: Any) -> np.ndarray:
        """The same from raw rows."""
        return np.concatenate([self.estimates(cells) for cells in self.features.parsed(data)])

    def predict(self, frame: Any) -> pl.DataFrame:
        """`prediction`, and for a classifier `probability_<class>`."""
        return self._answers(self.estimates_of(frame))

    def predict_file(self, path: Any, reading: Any = None) -> Iterator[pl.DataFrame | Finding]:
        """The same in batches, and then what was noticed in the file."""
        findings: list[Finding] = []
        for cells in self.features.parsed(path, reading, findings):
            yield self._answers(self.estimates(cells))
        yield from findings

    def coefficients(self) -> dict[str, np.ndarray] | None:
        """A linear model's intercept and weights in the user's units, with one value for each of its scores."""
        if not isinstance(self.predictor, Weights) or not hasattr(self.predictor.model, "coefficients"):
            return None
        weights, intercept = self.predictor.model.coefficients(self.predictor.parameters, self.features.width)
        mean, scale = (0.0, 1.0) if self.predictor.model.raw_target else (self.target.mean, self.target.scale)
        weights, intercept = self.features.in_user_units(weights.T * scale, intercept * scale + mean)
        return dict(zip(distinct(["(intercept)", *self.features.names]), [intercept, *weights], strict=True))

    def save(self, folder: Path) -> None:
        content = {
            "features": self.features.to_json(),
            "target": self.target.to_json(),
            "origin": self.origin,
        }
        save_folder(folder, "table-model", _MODEL_VERSION, content)
        self.predictor.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = load_folder(folder, "table-model", _MODEL_VERSION)[0]
        features, target = Features.from_json(content["features"]), Target.from_json(content["target"])
        return cls(features, target, load_predictor(folder, features), content["origin"])

    def _answers(self, estimates: np.ndarray) -> pl.DataFrame:
        if not self.target.classes:
            return pl.DataFrame({"prediction": estimates})
        chances = {
            f"probability_{label}": estimates[:, index] for index, label in enumerate(self.target.classes)
        }
        return pl.DataFrame({"prediction": self.target.decode(estimates.argmax(axis=1)), **chances})
