"""Photo OCR: the `classic` and `ppocr` pipelines, their stages, and distortions for artificial data."""

from worthit import hookimpl
from worthit_plugins.ocr.ppocr.plugins import Ppocr, PpocrDetect, PpocrRecognise


@hookimpl
def register_stages() -> list[type]:
    return [PpocrDetect, PpocrRecognise]


@hookimpl
def register_pipelines() -> list[type]:
    return [Ppocr]
