"""Reads image files with an OCR pipeline. One that cannot be read does not stop the others."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from worthit import registry
from worthit.ceiling import described
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.ocr.images import find_images
from worthit.ocr.layout import lines_of
from worthit.ocr.legibility import read_upright
from worthit.ocr.page import Page, Word
from worthit.ocr.pipeline import OcrPipeline, open_page
from worthit.training.blas import one_blas_thread

# Each image in hand may take hundreds of megabytes.
_MAX_WORKERS = 4


@dataclass(frozen=True)
class ImageReading:
    """What one image says, or in `error` why it could not be read. `page` is the last stage's output."""

    path: Path
    page: Page | None = field(default=None, repr=False)
    error: str = ""
    findings: Sequence[Finding] = ()

    @cached_property
    def lines(self) -> list[list[Word]]:
        return lines_of([word for word in self.page.words if word.text.strip()] if self.page else [])

    @property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line]

    @property
    def text(self) -> str:
        return "\n".join(" ".join(word.text for word in line) for line in self.lines)

    def as_json(self) -> dict[str, Any]:
        words = [
            {
                "text": word.text,
                "box": [round(edge) for edge in word.box],
                "confidence": round(float(word.confidence), 3),
                "line": number,
            }
            for number, line in enumerate(self.lines, 1)
            for word in line
        ]
        findings = [asdict(finding) for finding in self.findings]
        return {"path": str(self.path), "text": self.text, "words": words, "findings": findings} | (
            {"error": self.error} if self.error else {}
        )


class Reader:
    """An OCR pipeline with its models loaded. With no SPEC it is `ppocr` if that is ready, and else `classic`."""

    def __init__(self, pipeline: str | OcrPipeline | None = None) -> None:
        if pipeline is None:
            ready = (each.name == "ppocr" and each.cls().ready() for each in registry.available("pipeline"))
            pipeline = "ppocr" if any(ready) else "classic"
        self.plugin = registry.create("pipeline", pipeline)
        if not isinstance(self.plugin, OcrPipeline):
            raise InputError(f"The pipeline {self.plugin.name!r} does not read images: it is no OcrPipeline.")
        self.name = registry.spec_of(self.plugin)
        self.pipeline = self.plugin.build()
        self._turn = nullcontext() if self.plugin.thread_safe else threading.Lock()

    def read(
        self, paths: Iterable[str | Path] | str | Path, *, cropped: bool = False
    ) -> Iterator[ImageReading]:
        """A reading for each file, and for each image under each folder, in order."""
        files = find_images([paths] if isinstance(paths, str | Path) else paths)
        return self.read_each((file, cropped) for file in files)

    def read_each(self, files: Iterable[tuple[Path, bool]]) -> Iterator[ImageReading]:
        """Pairs of a file and whether it is cropped. Several are in hand at once, to keep every core busy."""
        workers = min(_MAX_WORKERS, os.cpu_count() or 1)
        pending: deque[Future[ImageReading]] = deque()
        pool = ThreadPoolExecutor(workers)
        try:
            for file, cropped in files:
                pending.append(pool.submit(self._read, file, cropped))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _read(self, path: Path, cropped: bool) -> ImageReading:
        try:
            page = open_page(path, cropped=cropped)
        except InputError as error:
            return ImageReading(path, error=str(error))
        try:
            with self._turn, one_blas_thread(with_scipy=False):
                page, findings = read_upright(self.pipeline, page)
        except Exception as error:
            return ImageReading(path, error=f"{self.name} failed on {path}: {described(error)}.")
        return ImageReading(path, page, findings=findings)
