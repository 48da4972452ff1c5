"""The contracts of an OCR pipeline that can be trained, and of its classifiers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from worthit.ocr.page import Labels, Word
from worthit.ocr.pipeline import OcrPipeline
from worthit.registry import option
from worthit.training import Batch, Model

if TYPE_CHECKING:
    import numpy as np

    from worthit.ocr.augmentation import Distortion
    from worthit.ocr.weights import OcrWeights

PictureKind = Literal["characters", "words", "scenes"]
MODEL_HELP = "Weights from `worthit ocr train`: a registered name or a folder. By default, the shipped ones."


@dataclass(frozen=True)
class Rendered:
    """An artificial picture. Each character and line has four corners, clockwise from its top left."""

    image: np.ndarray
    words: tuple[Word, ...]
    characters: np.ndarray
    lines: np.ndarray


@dataclass(frozen=True)
class OcrClassifier(Model):
    """A model that makes its own training rows, from fonts or from labelled images."""

    tasks: ClassVar[tuple[str, ...]] = ()
    # What its examples are called, how many of them make a chunk, and how many it takes to learn from nothing.
    unit: ClassVar[str]
    chunk: ClassVar[int]
    enough: ClassVar[int]
    # Its default optimizers, as SPECs.
    training: ClassVar[str]
    tuning: ClassVar[str]

    @abstractmethod
    def synthetic(self, count: int, fonts: str | None, rng: np.random.Generator) -> Batch:
        """The rows of `count` rendered examples. `fonts` is a folder, or None for those at hand."""

    @abstractmethod
    def labelled(
        self,
        labels: Sequence[Labels],
        parameters: np.ndarray,
        distortions: Sequence[Distortion],
        copies: int,
        rng: np.random.Generator,
    ) -> Iterator[Batch]:
        """Chunks of rows, with `copies` of each example. `parameters` may fill in what the labels leave out."""

    def finished(self, parameters: np.ndarray) -> np.ndarray:
        """The trained parameters as they are stored."""
        return parameters

    def require_training(self) -> None:
        """Raises an `InputError` if something that training needs is not installed."""


@dataclass(frozen=True)
class TrainablePipeline(OcrPipeline):
    """A pipeline for `worthit ocr train` and `synth`. `classifiers` names the model plugin of each of its parts."""

    classifiers: ClassVar[dict[str, str]]

    model: str | None = option(None, MODEL_HELP)

    @abstractmethod
    def weights(self) -> OcrWeights:
        """What `model` names."""

    @abstractmethod
    def render(self, kind: PictureKind, fonts: str | None, rng: np.random.Generator) -> Rendered:
        """One artificial picture."""
