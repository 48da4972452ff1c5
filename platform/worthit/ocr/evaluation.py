"""Scores a pipeline on labelled images."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from worthit.ceiling import PooledScore, pooled_estimate
from worthit.errors import InputError
from worthit.experiments import Estimate
from worthit.findings import Finding
from worthit.ocr.page import Labels
from worthit.ocr.reading import Reader
from worthit.ocr.scoring import Tally, tally
from worthit.reporting import Table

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


@dataclass(kw_only=True)
class OcrEvaluation:
    """`score` is the named `measure`, from 0 to 1, and `low` to `high` is its 90% interval."""

    pipeline: str
    measure: str
    protocol: str
    images: int
    score: float
    low: float
    high: float
    estimate: Estimate
    metrics: dict[str, float]
    findings: list[Finding]
    by_image: list[ImageScore] = field(repr=False)

    def summary(self) -> str:
        return (
            f"{self.pipeline}: {self.measure} {self.score:.1%} ({self.low:.1%} to {self.high:.1%}) "
            f"on {self.images:,} image{'s' * (self.images != 1)}, by the {self.protocol} protocol."
        )

    def table(self) -> Table:
        return Table(["Measure", "Value"], [[name, round(value, 4)] for name, value in self.metrics.items()])


def ratios_of(images: Sequence[ImageScore]) -> np.ndarray:
    """Each image's share of the score, as `WordScore` takes it."""
    return np.array([image.tally.ratio for image in images], float)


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
    score, low, high = pooled_estimate(ratios_of(images))
    measure = WordScore(labels).title
    scores = {"f1": score, "precision": total.precision, "recall": total.recall}
    metrics = {"accuracy": score} if measure == _MEASURES["cropped"] else scores
    unread = Finding(
        "ocr-unreadable",
        f"{len(errors):,} of {len(images):,} images could not be read, and score as empty. {''.join(errors[:1])}",
        "Repair or remove them.",
        {"images": len(errors)},
    )
    return OcrEvaluation(
        pipeline=reader.name,
        measure=measure,
        protocol=" and ".join(sorted({each.protocol for each in labels})),
        score=score,
        low=low,
        high=high,
        estimate=Estimate(measure, score, low, high),
        metrics=metrics | {"seconds_per_image": seconds / len(images)},
        images=len(images),
        by_image=images,
        findings=[unread] * bool(errors) + [_counted(cases, len(images)) for cases in noted.values()],
    )


def _counted(cases: Sequence[tuple[Path, Finding]], images: int) -> Finding:
    path, first = cases[0]
    message = f"For {len(cases):,} of {images:,} images, such as {path.name}: {first.message}"
    return replace(first, message=message, evidence={"images": len(cases)})
