"""Photo OCR: the `classic` and `ppocr` pipelines, their stages, and distortions for artificial data."""

from worthit import hookimpl
from worthit_plugins.ocr.classic.classifiers import OcrDetector, OcrReader
from worthit_plugins.ocr.classic.pipeline import Classic
from worthit_plugins.ocr.classic.stages import Convnet, LearnedSplits, SlidingWindow, Spelling
from worthit_plugins.ocr.distortions import DISTORTIONS
from worthit_plugins.ocr.ppocr.plugins import Ppocr, PpocrDetect, PpocrRecognise


@hookimpl
def register_stages() -> list[type]:
    return [SlidingWindow, LearnedSplits, Convnet, Spelling, PpocrDetect, PpocrRecognise]


@hookimpl
def register_pipelines() -> list[type]:
    return [Classic, Ppocr]


@hookimpl
def register_models() -> list[type]:
    return [OcrDetector, OcrReader]


@hookimpl
def register_distortions() -> list[type]:
    return DISTORTIONS
