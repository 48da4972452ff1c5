"""The `classic` pipeline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import option
from worthit.ocr import Page, TrainablePipeline
from worthit_plugins.ocr.classic import stages

if TYPE_CHECKING:
    import numpy as np

    from worthit.ocr import OcrWeights, PictureKind, Rendered


@dataclass(frozen=True)
class Classic(TrainablePipeline):
    """Sliding-window detection, character segmentation, character recognition and spelling correction."""

    name: ClassVar[str] = "classic"
    classifiers: ClassVar[dict[str, str]] = {"detector": "ocr-detector", "reader": "ocr-reader"}

    detect: str | None = option("sliding-window", "The stage that finds text, as a SPEC.")
    segment: str | None = option("learned-splits", "The stage that cuts it into words and characters.")
    recognise: str | None = option("convnet", "The stage that reads it.")
    correct: str | None = option("spelling", "The stage that mends its spelling.")
    words: str | None = option(None, stages.WORDS_HELP)

    def stage(self, role: str, spec: str) -> Callable[[Page], Page]:
        """Hands `model` and `words` to the stages that take them and were not given their own."""
        plugin: Any = super().stage(role, spec)
        if isinstance(plugin, stages.NetworkStage):
            plugin = replace(plugin, model=plugin.model or self.model)
        elif isinstance(plugin, stages.Spelling):
            plugin = replace(plugin, words=plugin.words or self.words)
        return plugin

    def weights(self) -> OcrWeights:
        from worthit_plugins.ocr.classic import weights

        return weights.load(self.model)

    def render(self, kind: PictureKind, fonts: str | None, rng: np.random.Generator) -> Rendered:
        from worthit.ocr import Rendered
        from worthit_plugins.ocr.synthesis.fonts import font_set
        from worthit_plugins.ocr.synthesis.scenes import render_scene
        from worthit_plugins.ocr.synthesis.words import render_character, render_word

        renderers: dict[str, Any] = {
            "characters": render_character,
            "words": render_word,
            "scenes": render_scene,
        }
        picture = renderers[kind](font_set(fonts), rng)
        return Rendered(picture.image, picture.words(), picture.characters, picture.lines)
