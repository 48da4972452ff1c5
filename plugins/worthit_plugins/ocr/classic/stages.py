"""The four stages of the `classic` pipeline. Their work is in modules that load on first use."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from worthit import option
from worthit.ocr import MODEL_HELP, Page

if TYPE_CHECKING:
    from worthit.ocr import OcrWeights
    from worthit_plugins.ocr.classic.lexicon import UsersWords

WORDS_HELP = "A text file of your own words, which are preferred to English ones."


@dataclass(frozen=True)
class NetworkStage:
    """A stage that runs one of the two networks."""

    thread_safe: ClassVar[bool] = True
    model: str | None = option(None, MODEL_HELP)

    def load(self) -> OcrWeights:
        return self._weights

    def sources(self) -> list[object]:
        return list(self._weights.parts.values())

    @cached_property
    def _weights(self) -> OcrWeights:
        from worthit_plugins.ocr.classic import weights

        return weights.load(self.model)


@dataclass(frozen=True)
class SlidingWindow(NetworkStage):
    """Slides a text classifier over the image at many scales, and joins its hits into lines."""

    name: ClassVar[str] = "sliding-window"
    role: ClassVar[str] = "detect"
    size: int = option(
        1280, "Longest side of the first scale. Small print adds finer ones.", at_least=64, at_most=4096
    )
    step: float = option(2.0, "Ratio between neighbouring scales.", at_least=1.1, at_most=2.5)
    threshold: float = option(0.5, "Probability of text that counts as a hit.", above=0, below=1)

    def __call__(self, page: Page) -> Page:
        from worthit_plugins.ocr.classic import lines

        parameters = self.load().parts["detector"]
        found, heat_map = lines.find_lines(page.image, parameters, self.size, self.step, self.threshold)
        return Page(page.image, tuple(found), heat_map, page.cropped)


@dataclass(frozen=True)
class LearnedSplits(NetworkStage):
    """Slides a split classifier along each line, cuts it into words, and proposes their character boundaries."""

    name: ClassVar[str] = "learned-splits"
    role: ClassVar[str] = "segment"
    threshold: float = option(0.03, "Least probability of a candidate split.", above=0, below=1)

    def __call__(self, page: Page) -> Page:
        from worthit_plugins.ocr.classic import cutting

        parameters = self.load().parts["reader"]
        return page.with_words(cutting.cut(page.image, page.words, parameters, self.threshold))


@dataclass(frozen=True)
class Convnet(NetworkStage):
    """Classifies the characters between candidate splits, and keeps the likeliest reading."""

    name: ClassVar[str] = "convnet"
    role: ClassVar[str] = "recognise"
    beam: int = option(6, "Readings kept at each split.", at_least=1, at_most=100)
    language: float = option(0.4, "Weight of English letter statistics; 0 for codes.", at_least=0, at_most=2)
    confidence: float = option(
        0.7, "Detected words read with less confidence are dropped.", at_least=0, at_most=1
    )

    def __call__(self, page: Page) -> Page:
        from worthit_plugins.ocr.classic import reading

        parameters = self.load().parts["reader"]
        words = [
            word
            for region in page.words
            for word in reading.read(page.image, region, parameters, self.beam, self.language)
            if word.single or word.confidence >= self.confidence
        ]
        return page.with_words(reading.without_overlaps(words))


@dataclass(frozen=True)
class Spelling:
    """Corrects words that were read with doubt. Numbers, and words read with confidence, are left alone."""

    name: ClassVar[str] = "spelling"
    role: ClassVar[str] = "correct"
    thread_safe: ClassVar[bool] = True
    words: str | None = option(None, WORDS_HELP)
    english: bool = option(True, "Whether English words are candidates too.")
    confidence: float = option(0.97, "Words read with this confidence or more stay.", at_least=0, at_most=1)
    margin: float = option(3.0, "How much worse, in log-probability, an English word may fit.", at_least=0)

    def load(self) -> UsersWords:
        return self._own

    def sources(self) -> list[object]:
        return [self._own.spellings]

    @cached_property
    def _own(self) -> UsersWords:
        from worthit_plugins.ocr.classic import lexicon

        return lexicon.users_words(self.words)

    def __call__(self, page: Page) -> Page:
        from worthit_plugins.ocr.classic import lexicon

        own = self.load()
        return page.with_words(
            lexicon.corrected(word, own, self.english, self.margin)
            if word.confidence < self.confidence
            else word
            for word in page.words
        )
