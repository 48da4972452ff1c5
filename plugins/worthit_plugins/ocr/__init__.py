"""Photo OCR: the `classic` and `ppocr` pipelines, their stages, and distortions for artificial data."""

from worthit import hookimpl


@hookimpl
def register_stages() -> list[type]:
    return []


@hookimpl
def register_pipelines() -> list[type]:
    return []
