"""The `ppocr` pipeline and its two stages. The work is in modules that are imported on first use."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from worthit import option
from worthit.ocr import OcrPipeline, Page
from worthit_plugins.ocr.ppocr import model_files

_MODELS_HELP = (
    f"A folder of ONNX models. By default ${model_files.VARIABLE}, else what `worthit ocr fetch` got."
)


@dataclass(frozen=True)
class PpocrDetect:
    """Finds lines of text at any angle with PP-OCR's detector, looking closer wherever the print is small."""

    name: ClassVar[str] = "ppocr-detect"
    role: ClassVar[str] = "detect"
    thread_safe: ClassVar[bool] = True

    models: str | None = option(None, _MODELS_HELP)
    detail: float = option(
        1.0, "Scales the first look; raise it for lone, tiny print.", at_least=0.5, at_most=3
    )

    def load(self) -> Any:
        from worthit_plugins.ocr.ppocr.networks import detector

        return detector(self.models)

    def sources(self) -> list[object]:
        return [model_files.locate(self.models, "det").parent]

    def __call__(self, page: Page) -> Page:
        from worthit_plugins.ocr.ppocr.detection import detect

        return detect(page, self.load(), self.detail)


@dataclass(frozen=True)
class PpocrRecognise:
    """Reads each line with PP-OCR's recogniser, whichever way up it is, and cuts it into words."""

    name: ClassVar[str] = "ppocr-recognise"
    role: ClassVar[str] = "recognise"
    thread_safe: ClassVar[bool] = True

    models: str | None = option(None, _MODELS_HELP)
    min_confidence: float = option(0.8, "Less certain lines are dropped.", at_least=0, at_most=1)

    def load(self) -> Any:
        from worthit_plugins.ocr.ppocr.networks import recogniser

        return recogniser(self.models)

    def sources(self) -> list[object]:
        return [model_files.locate(self.models, "rec").parent]

    def __call__(self, page: Page) -> Page:
        from worthit_plugins.ocr.ppocr.recognition import recognise

        return recognise(page, self.load(), self.min_confidence)


@dataclass(frozen=True)
class Ppocr(OcrPipeline):
    """PP-OCR's pretrained detector and recogniser. Needs the [ppocr] extra and `worthit ocr fetch`."""

    name: ClassVar[str] = "ppocr"

    detect: str | None = option(PpocrDetect.name, "The stage that finds text, as a SPEC.")
    recognise: str | None = option(PpocrRecognise.name, "The stage that reads it.")
    models: str | None = option(None, _MODELS_HELP)

    def stage(self, role: str, spec: str) -> Any:
        plugin = super().stage(role, spec)
        if isinstance(plugin, PpocrDetect | PpocrRecognise) and plugin.models is None:
            return replace(plugin, models=self.models)
        return plugin

    def ready(self) -> bool:
        return model_files.ready(self.models)

    def fetch(self) -> list[Path]:
        from worthit_plugins.ocr.ppocr.download import fetch

        return fetch(self.models)
