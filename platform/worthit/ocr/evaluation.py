"""Scores a pipeline on labelled images."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from worthit.ceiling import PooledScore, pooled_estimate
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.ocr.page import Labels
from worthit.ocr.reading import Reader
from worthit.ocr.scoring import Tally, tally

_MEASURES = {"scene": "end-to-end F1", "text": "F1 on text alone", "cropped": "word accuracy"}


class WordScore(PooledScore):
    """The F1 or accuracy of words, under the name that these labels give it."""

    def __init__(self, labels: Sequence[Labels]) -> None:
        used = {each.measure for each in labels}
        vars(self)["title"] = " and ".join(name for key, name in _MEASURES.items() if key in used)


@dataclass(frozen=True)
class ImageScore:
    path: Path
    text: str
    labelled_text: str
    tally: Tally
    error: str


@dataclass(frozen=True)
class OcrEvaluation:
    """`score` is the named `measure`, and `low` to `high` is its 90% interval."""

    pipeline: str
    measure: str
    protocol: str
    score: float
    low: float
    high: float
    precision: float
    recall: float
    seconds_per_image: float
    images: list[ImageScore]
    findings: list[Finding]

    @property
    def ratios(self) -> np.ndarray:
        """Each image's share of the score, as `WordScore` takes it."""
        return _ratios(self.images)

    @property
    def metrics(self) -> dict[str, float]:
        scores = {"f1": self.score, "precision": self.precision, "recall": self.recall}
        cropped = self.measure == _MEASURES["cropped"]
        return ({"accuracy": self.score} if cropped else scores) | {
            "seconds_per_image": self.seconds_per_image
        }


def evaluate(
    reader: Reader, labels: Sequence[Labels], on_image: Callable[[], None] = lambda: None
) -> OcrEvaluation:
    """An image that cannot be read scores as if nothing had been found in it."""
    start = time.perf_counter()
    images, noted = [], defaultdict(list)
    readings = reader.read_each((each.image, each.measure == "cropped") for each in labels)
    for each, reading in zip(labels, readings, strict=True):
        images.append(
            ImageScore(each.image, reading.text, each.text, tally(reading.words, each), reading.error)
        )
        for finding in reading.findings:
            noted[finding.code].append((each.image, finding))
        on_image()
    seconds = time.perf_counter() - start
    errors = [image.error for image in images if image.error]
    if len(errors) == len(images):
        raise InputError(f"None of the {len(images):,} images could be read. {''.join(errors[:1])}")
    total = sum((image.tally for image in images), Tally())
    score, low, high = pooled_estimate(_ratios(images))
    unread = Finding(
        "ocr-unreadable",
        f"{len(errors):,} of {len(images):,} images could not be read, and score as empty. {''.join(errors[:1])}",
        "Repair or remove them.",
        {"images": len(errors)},
    )
    return OcrEvaluation(
        pipeline=reader.name,
        measure=WordScore(labels).title,
        protocol=" and ".join(sorted({each.protocol for each in labels})),
        score=score,
        low=low,
        high=high,
        precision=total.precision,
        recall=total.recall,
        seconds_per_image=seconds / len(images),
        images=images,
        findings=[unread] * bool(errors) + [_counted(cases, len(images)) for cases in noted.values()],
    )


def _counted(cases: Sequence[tuple[Path, Finding]], images: int) -> Finding:
    path, first = cases[0]
    message = f"For {len(cases):,} of {images:,} images, such as {path.name}: {first.message}"
    return replace(first, message=message, evidence={"images": len(cases)})


def _ratios(images: Sequence[ImageScore]) -> np.ndarray:
    return np.array([image.tally.ratio for image in images], float)
