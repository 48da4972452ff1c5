"""What a table's model has learned: weights, an outside estimator, or a learner's state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import polars as pl

from worthit import external, registry
from worthit.data import Features
from worthit.errors import InputError
from worthit.storage import load_folder, save_folder
from worthit.tables.learner import State, TableLearner
from worthit.training import Source

_VERSION = 1


class TablePredictor(Protocol):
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
        content = {"model": full_spec(self.model), "standardised_by": [self.offset, self.scale]}
        save_folder(folder, "weights", _VERSION, content, {"parameters": self.parameters})


@dataclass(frozen=True, eq=False)
class Learned:
    """A learner with its state. It reads parsed cells, and answers in the target's units."""

    model: TableLearner
    state: State
    features: Features

    def estimates(self, cells: pl.DataFrame) -> np.ndarray:
        return np.asarray(self._predict(cells), dtype=float)

    @cached_property
    def _predict(self) -> Callable[[pl.DataFrame], np.ndarray]:
        return self.model.predictor(self.state, self.features)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the function, which a worker could not send."""
        return Learned, (self.model, self.state, self.features)

    def save(self, folder: Path) -> None:
        save_state(folder, "learned", self.model, self.state)


def load_predictor(folder: Path, features: Features) -> TablePredictor | Learned:
    if (folder / "estimator.json").exists():
        return external.FittedExternal.load(folder)
    if (folder / "learned.json").exists():
        return Learned(*load_state(folder, "learned", "model"), features)
    content, arrays = load_folder(folder, "weights", _VERSION)
    model = _installed("model", content["model"])
    return Weights(model, arrays["parameters"], *content.get("standardised_by", ()))


def full_spec(plugin: Any) -> str:
    """Every option is written, so that a later change of a default cannot change a stored model."""
    return registry.format_spec(plugin.name, registry.options_of(plugin))


def save_state(folder: Path, format_name: str, plugin: Any, state: State) -> None:
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in state.items() if name not in arrays}
    try:
        save_folder(folder, format_name, _VERSION, {"plugin": full_spec(plugin), "values": values}, arrays)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The state of {plugin.name} cannot be stored: {error}. It may hold numpy arrays of numbers, and JSON."
        ) from error


def load_state(folder: Path, format_name: str, kind: str) -> tuple[Any, State]:
    content, arrays = load_folder(folder, format_name, _VERSION)
    return _installed(kind, content["plugin"]), content["values"] | arrays


def _installed(kind: str, spec: str) -> Any:
    try:
        return registry.create(kind, spec)
    except InputError as error:
        raise InputError(
            f"Install the plugin that trained this model, or give its file as --plugin. {error}"
        ) from error
