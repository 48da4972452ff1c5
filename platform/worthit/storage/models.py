"""The kinds of stored model. `worthit predict` and the one MLflow pyfunc serve them all."""

import pkgutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from worthit.errors import InputError
from worthit.findings import Finding
from worthit.storage.folders import load_folder, save_folder

if TYPE_CHECKING:
    import polars as pl

# A stored file names only its kind, never code to import.
KINDS = {
    "online": "worthit.online:OnlineModel",
    "ocr": "worthit.ocr:OcrWeights",
    "table": "worthit.tables:TableModel",
    "recommender": "worthit.recommending:RecommenderModel",
}


class StoredModel(Protocol):
    """What the registry keeps.

    A model may also declare `serving_parameters`, a mapping from the keywords of `predict` to their defaults,
    which MLflow passes on as `params`; and `optional_columns`, the inputs that a request may leave out.
    """

    kind: ClassVar[str]

    @property
    def input_columns(self) -> list[str]:
        """The raw columns that `predict` reads."""

    @property
    def output_columns(self) -> Mapping[str, type]:
        """The columns that `predict` returns, each `float`, `int`, `bool` or `str`."""

    def predict(self, frame: Any) -> "pl.DataFrame":
        """The answers for the raw rows of a pandas or Polars data frame."""

    def predict_file(self, path: str, reading: Any = None) -> "Iterator[pl.DataFrame | Finding]":
        """The answers for a file, glob or folder, a batch at a time: one row for each of its rows, in order.

        Whatever the user should know about the file can be yielded too, as findings.
        """

    def save(self, folder: Path) -> None:
        """Writes the model into a folder, with `save_folder`."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads what `save` wrote."""


def save_model(model: StoredModel, folder: Path) -> None:
    """Saves a model with its kind."""
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder)
    save_folder(folder, "stored-model", 1, {"kind": model.kind})


def load_model(folder: Path) -> Any:
    """Loads a model of any kind."""
    kind = load_folder(folder, "stored-model", 1)[0]["kind"]
    if kind not in KINDS:
        raise InputError(
            f"The model in {folder} is of kind {kind!r}, unknown to this worthit. Upgrade worthit."
        )
    return pkgutil.resolve_name(KINDS[kind]).load(folder)
