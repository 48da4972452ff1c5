"""The stored model of a table: features, target and weights. It takes raw rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import polars as pl

from worthit import external, registry
from worthit.data import Features, Target
from worthit.data.files.names import distinct
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.storage import load_folder, save_folder
from worthit.training import Source

_VERSION = 1
# Version 1 also had the record of its split in `origin`.
_MODEL_VERSION = 2


class Predictor(Protocol):
    """Gives, from features, one standardised number a row, or one probability a row and class."""

    def predict(self, X: Any) -> np.ndarray: ...

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True, eq=False)
class Weights:
    """A model plugin with its trained parameters. `offset` and `scale` standardise the predictions of a raw target."""

    model: Any
    parameters: np.ndarray
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, model: Any, parameters: np.ndarray, train: Source) -> Self:
        raw = (train.target_mean, train.loss_scale**0.5) if model.raw_target else ()
        return cls(model, parameters, *raw)

    def predict(self, X: Any) -> np.ndarray:
        return (self.model.predict(self.parameters, X) - self.offset) / self.scale

    def save(self, folder: Path) -> None:
        # Every option is written, so that a later change of a default cannot change this model.
        spec = registry.format_spec(self.model.name, registry.options_of(self.model))
        content = {"model": spec, "standardised_by": [self.offset, self.scale]}
        save_folder(folder, "weights", _VERSION, content, {"parameters": self.parameters})


def load_predictor(folder: Path) -> Predictor:
    if (folder / "estimator.json").exists():
        return external.FittedExternal.load(folder)
    content, arrays = load_folder(folder, "weights", _VERSION)
    try:
        model = registry.create("model", content["model"])
        return Weights(model, arrays["parameters"], *content.get("standardised_by", ()))
    except InputError as error:
        raise InputError(
            f"Install the plugin that trained this model, or give its file as --plugin. {error}"
        ) from error


@dataclass(frozen=True, eq=False)
class TableModel:
    """`origin` describes the data that it learned from, for comparison with the next version's."""

    kind: ClassVar[str] = "table"

    features: Features
    target: Target
    predictor: Predictor
    origin: Mapping[str, Any]

    @property
    def input_columns(self) -> list[str]:
        return list(self.features.inputs)

    @property
    def output_columns(self) -> dict[str, type]:
        classes = len(self.target.classes)
        example = self._answers(np.ones((1, classes)) if classes else np.zeros(1))
        return {name: kind.to_python() for name, kind in example.schema.items()}

    def estimates(self, X: Any) -> np.ndarray:
        """From features: numbers in the target's units, or the probability of each class."""
        output = np.asarray(self.predictor.predict(X), dtype=float)
        return output if self.target.classes else output * self.target.scale + self.target.mean

    def predict(self, frame: Any) -> pl.DataFrame:
        """`prediction`, and for a classifier `probability_<class>`."""
        return self._answers(self.estimates(self.features.read(frame)[0]))

    def predict_file(self, path: Any, reading: Any = None) -> Iterator[pl.DataFrame | Finding]:
        """The same in batches, and then what was noticed in the file."""
        findings: list[Finding] = []
        for X in self.features.batches(path, reading, findings):
            yield self._answers(self.estimates(X))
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
        return cls(features, target, load_predictor(folder), content["origin"])

    def _answers(self, estimates: np.ndarray) -> pl.DataFrame:
        if not self.target.classes:
            return pl.DataFrame({"prediction": estimates})
        chances = {
            f"probability_{label}": estimates[:, index] for index, label in enumerate(self.target.classes)
        }
        return pl.DataFrame({"prediction": self.target.decode(estimates.argmax(axis=1)), **chances})
