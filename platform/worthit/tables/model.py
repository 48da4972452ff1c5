"""The stored model of a table: features, target and weights. It takes raw rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from worthit import external
from worthit.data import Features, Target
from worthit.data.files.names import distinct
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.storage import load_folder, save_folder
from worthit.tables.blending import blend, within_reach
from worthit.tables.decisions import Residuals, Threshold, interval_level, usual_threshold
from worthit.tables.predictors import Learned, TablePredictor, Weights, load_predictor
from worthit.tables.transformed import TransformedFeatures, extended, plain_features, with_stored_transform

# Version 1 also had the record of its split in `origin`. Version 2 had no threshold, residuals or transform.
_MODEL_VERSION = 3
_BLEND_VERSION = 1


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted mean of models. With `reaches`, each counts as no further than its reach from the first."""

    weights: Sequence[float]
    members: Sequence["TableModel"]
    reaches: Sequence[float] | None = None

    def estimates(self, cells: pl.DataFrame) -> np.ndarray:
        each = [member.estimates(cells) for member in self.members]
        return blend(self.weights, within_reach(each, self.reaches) if self.reaches else each)

    def save(self, folder: Path) -> None:
        save_folder(folder, "blend", _BLEND_VERSION, {"weights": self.weights, "reaches": self.reaches})
        for index, member in enumerate(self.members):
            member.save(folder / f"member-{index}")

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = load_folder(folder, "blend", _BLEND_VERSION)[0]
        members = [TableModel.load(folder / f"member-{index}") for index in range(len(content["weights"]))]
        return cls(content["weights"], members, content["reaches"])


@dataclass(frozen=True, eq=False)
class TableModel:
    """`origin` describes the data that it learned from, for comparison with the next version's.

    `threshold` and `residuals` come from held-out rows. Without a threshold, the likeliest class is predicted.
    """

    kind: ClassVar[str] = "table"

    features: Features
    target: Target
    predictor: TablePredictor | Learned | Blend
    origin: Mapping[str, Any]
    threshold: Threshold | None = None
    residuals: Residuals | None = None

    @property
    def input_columns(self) -> list[str]:
        return list(self.features.inputs)

    @property
    def output_columns(self) -> dict[str, type]:
        classes = len(self.target.classes)
        example = self._answers(np.ones((1, classes)) if classes else np.zeros(1))
        return {name: kind.to_python() for name, kind in example.schema.items()}

    @property
    def serving_parameters(self) -> dict[str, float]:
        return {"interval": 0.0} if self.residuals else {}

    @property
    def reads_matrix(self) -> bool:
        return not (isinstance(self.predictor, Learned | Blend) or getattr(self.predictor, "kinds", None))

    def estimates(self, cells: pl.DataFrame, X: Any = None) -> np.ndarray:
        """From parsed cells: numbers in the target's units, or the probability of each class.

        `X` is their matrix, where that is at hand.
        """
        if isinstance(self.predictor, Learned | Blend):
            return self.predictor.estimates(extended(self.features, cells))
        if kinds := getattr(self.predictor, "kinds", None):
            X = external.cell_matrix(extended(self.features, cells), kinds)
        output = np.asarray(
            self.predictor.predict(self.features.encode(cells) if X is None else X), dtype=float
        )
        return output if self.target.classes else output * self.target.scale + self.target.mean

    def estimates_of(self, data: Any) -> np.ndarray:
        """The same from raw rows."""
        return np.concatenate([self.estimates(cells) for cells in self.features.parsed(data)])

    def as_scored(self, estimates: np.ndarray, metric: Any) -> np.ndarray:
        """Its estimates, moved so that a metric of decisions sees those that the threshold makes."""
        usual = usual_threshold(metric) if estimates.shape[1:] == (2,) else None
        return self.threshold.moved(estimates, usual) if self.threshold and usual else estimates

    def decide(self, chances: np.ndarray) -> np.ndarray:
        """The index of each row's class."""
        return self.threshold.decide(chances) if self.threshold else chances.argmax(axis=1)

    def predict(self, frame: Any, interval: Any = None) -> pl.DataFrame:
        """`prediction`, and for a classifier `probability_<class>`. An `interval` such as 0.9 adds `low` and `high`."""
        return self._answers(self.estimates_of(frame), interval)

    def predict_file(
        self, path: Any, reading: Any = None, interval: Any = None
    ) -> Iterator[pl.DataFrame | Finding]:
        """The same in batches, and then what was noticed in the file."""
        findings: list[Finding] = []
        for cells in self.features.parsed(path, reading, findings):
            yield self._answers(self.estimates(cells), interval)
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
            "threshold": self.threshold and asdict(self.threshold),
            "residuals": self.residuals and asdict(self.residuals),
        }
        save_folder(folder, "table-model", _MODEL_VERSION, content)
        self.predictor.save(folder)
        if isinstance(self.features, TransformedFeatures):
            self.features.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        content = load_folder(folder, "table-model", _MODEL_VERSION)[0]
        features, target = Features.from_json(content["features"]), Target.from_json(content["target"])
        features = with_stored_transform(features, folder)
        is_blend = (folder / "blend.json").exists()
        predictor = Blend.load(folder) if is_blend else load_predictor(folder, plain_features(features))
        threshold, residuals = content.get("threshold"), content.get("residuals")
        return cls(
            features,
            target,
            predictor,
            content["origin"],
            threshold and Threshold(**threshold),
            residuals and Residuals(**residuals),
        )

    def _answers(self, estimates: np.ndarray, interval: Any = None) -> pl.DataFrame:
        if interval:
            if self.target.classes:
                raise InputError(
                    "Intervals are for numbers. This model predicts classes, each with its probability."
                )
            if self.residuals is None:
                raise InputError(
                    "This model has no held-out residuals to give intervals by. Train it again, with rows held out."
                )
            low, high = self.residuals.interval(estimates, interval_level(interval))
            return pl.DataFrame({"prediction": estimates, "low": low, "high": high})
        if not self.target.classes:
            return pl.DataFrame({"prediction": estimates})
        chances = {
            f"probability_{label}": estimates[:, index] for index, label in enumerate(self.target.classes)
        }
        return pl.DataFrame({"prediction": self.target.decode(self.decide(estimates)), **chances})
