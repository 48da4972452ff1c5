"""Assembles stage plugins into an OCR pipeline, with its oracles, score and label formats."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import registry
from worthit.ceiling import Example, Pipeline, Stage
from worthit.errors import InputError
from worthit.ocr import oracles
from worthit.ocr.page import Labels, Page
from worthit.ocr.scoring import tally
from worthit.registry import option
from worthit.training.blas import one_blas_thread

if TYPE_CHECKING:
    import numpy as np

PageStage = Callable[[Page], Page]

ORACLES = {
    "detect": oracles.true_boxes,
    "segment": oracles.true_splits,
    "recognise": oracles.true_text,
    "correct": oracles.true_text,
}


@dataclass(frozen=True)
class OcrPipeline:
    """The base of OCR pipeline plugins. A subclass gives its name, and a default for each stage that it has.

    A stage plugin maps a `Page` to a `Page`, and its `role` class variable says which of the four it can be.
    It may also have a `load()` method, which is called before any page and refuses if its models are missing,
    `sources()`, which lists its models as `Pipeline.sources` does, and `thread_safe = True`, which lets it be
    given several pages at once.
    """

    name: ClassVar[str]

    detect: str | None = option(None, "The stage that finds text, as a SPEC.")
    segment: str | None = option(None, "The stage that cuts it into words and characters.")
    recognise: str | None = option(None, "The stage that reads it.")
    correct: str | None = option(None, "The stage that mends its spelling.")

    def stage(self, role: str, spec: str) -> PageStage:
        """The plugin for one role. A subclass overrides this to hand its own options on."""
        plugin = registry.create("stage", spec)
        if getattr(plugin, "role", role) != role:
            raise InputError(f"{self.name}: {plugin.name!r} is a {plugin.role} stage, so it cannot {role}.")
        return plugin

    def ready(self) -> bool:
        """Whether all that the pipeline needs is installed."""
        return True

    def fetch(self) -> list[Path]:
        """Downloads the pipeline's models, if it has any that do not come with it, and returns their files."""
        return []

    @property
    def thread_safe(self) -> bool:
        return all(getattr(plugin, "thread_safe", False) for plugin in self.plugins().values())

    def build(self) -> Pipeline:
        if self.recognise is None:
            raise InputError(f"{self.name}: a pipeline cannot read without a recognise stage.")
        plugins = self.plugins()
        return Pipeline(
            [_stage(role, plugin) for role, plugin in plugins.items()],
            score=lambda page, labels: tally(page.words, labels).ratio,
            miss=lambda labels: tally((), labels).ratio._replace(earned=0),
            load=_examples,
            prepare=lambda given: given if isinstance(given, Page) else _labelled_page(given),
            show=_show,
            sources=lambda path: _sources(plugins.values(), path),
        )

    def plugins(self) -> dict[str, PageStage]:
        """The stage plugins, by role."""
        return {role: self.stage(role, spec) for role in ORACLES if (spec := getattr(self, role))}


def _stage(role: str, plugin: PageStage) -> Stage:
    def run(page: Page) -> Page:
        with one_blas_thread(with_scipy=False):
            return page if page.cropped and role == "detect" else plugin(page)

    if hasattr(plugin, "load"):
        plugin.load()
    return Stage(role, run, ORACLES[role], bypass=(lambda page: page) if role == "correct" else None)


def open_page(path: str | Path, *, cropped: bool = False) -> Page:
    """The page that a pipeline starts from."""
    from worthit.ocr.images import load_image

    return Page.of(load_image(path), cropped=cropped)


def _labelled_page(labels: Labels) -> Page:
    return open_page(labels.image, cropped=labels.measure == "cropped")


def _examples(path: Path) -> list[Example]:
    from worthit.ocr.labels import read_labels

    # The first stage is told where the image is and whether it is cropped, and nothing else.
    return [Example(replace(each, words=(), text=""), each, each.image.name) for each in read_labels(path)]


def _sources(plugins: Collection[Any], path: Path) -> list[object] | None:
    if not all(hasattr(plugin, "sources") for plugin in plugins):
        return None
    models = [source for plugin in plugins for source in plugin.sources()]
    return [*models, *(source for each in _examples(path) for source in each.truth.sources())]


def _show(page: Page, labels: Labels) -> np.ndarray:
    from worthit.ocr.drawing import marked

    return marked(page, labels)
