"""What passes between OCR stages, and the ground truth that it is scored against."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np

Box = tuple[float, float, float, float]
Measure = Literal["scene", "cropped", "text"]
ScoringProtocol = Literal["full", "icdar"]


@dataclass(frozen=True)
class Word:
    """A region of text, which later stages cut up and read. Coordinates are pixels of the page's image.

    box: x0, y0, x1, y1.
    single: the box is known to hold exactly one word, so stages neither cut it into words nor drop it.
    splits: the x of each candidate boundary between characters, rising, both ends included.
    split_probabilities: how likely each of those is; 1 for a true one.
    corners: for rotated text, its outline, clockwise from the top left of the text.
    extra: anything that a stage wants to hand to a later one of its own family. Others ignore it.
    """

    box: Box
    text: str = ""
    confidence: float = 1.0
    single: bool = False
    splits: tuple[float, ...] | None = None
    split_probabilities: tuple[float, ...] | None = None
    corners: tuple[tuple[float, float], ...] | None = None
    extra: Any = field(default=None, compare=False, repr=False)

    @property
    def outline(self) -> tuple[tuple[float, float], ...]:
        """Its four corners, whether or not it is rotated."""
        x0, y0, x1, y1 = self.box
        return self.corners or ((x0, y0), (x1, y0), (x1, y1), (x0, y1))


@dataclass(frozen=True, eq=False)
class Page:
    """An image and what is known of its text so far. Every stage takes one and returns a new one.

    image: height × width × 3, RGB, uint8. Stages share it and never write to it.
    heat_map: the detector's probability of text, at any resolution, covering the whole image.
    cropped: the image is one word, so detection is skipped.
    """

    image: np.ndarray
    words: tuple[Word, ...] = ()
    heat_map: np.ndarray | None = None
    cropped: bool = False

    @classmethod
    def of(cls, image: np.ndarray, *, cropped: bool = False) -> Page:
        whole = Word((0, 0, image.shape[1], image.shape[0]), single=True)
        return cls(image, (whole,) if cropped else (), cropped=cropped)

    def with_words(self, words: Iterable[Word]) -> Page:
        return replace(self, words=tuple(words))

    def __deepcopy__(self, memo: dict[int, Any]) -> Page:
        return self


@dataclass(frozen=True)
class Labels:
    """The ground truth of one image.

    measure: `scene` when every word has its own box, `cropped` when the image is one word, and `text` when
    the boxes are of whole lines or missing. `text` is all that is written, in any of the three.
    protocol: `full` scores every word and character, and `icdar` only what the public benchmarks do.
    """

    image: Path
    words: tuple[Word, ...] = ()
    measure: Measure = "scene"
    text: str = ""
    protocol: ScoringProtocol = "full"

    def __post_init__(self) -> None:
        if not self.text:
            object.__setattr__(self, "text", " ".join(word.text for word in self.words))

    def sources(self) -> list[object]:
        """All that a result on this image stands on, wherever the file lies."""
        return [self.image, self.words, self.measure, self.text, self.protocol]

    @classmethod
    def of_crop(cls, image: Path, text: str, splits: tuple[float, ...] | None = None) -> Labels:
        """An image that is one word. That word's box is empty, and stands for the whole image."""
        return cls(image, (Word((0, 0, 0, 0), text, splits=splits),), "cropped")


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0.0
    return (
        width * height / (sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (first, second)) - width * height)
    )
