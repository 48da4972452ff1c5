"""The rows that an OCR classifier learns from."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from worthit.ocr import Chunk, Distortion, Labels, OcrClassifier, joined
from worthit.training import Batch
from worthit_flows.runtime import progress


def rendered_chunks(
    classifier: OcrClassifier, count: int, fonts: str | None, seed: int, folder: Path
) -> tuple[list[Chunk], Batch]:
    """Chunks of `count` examples in all, and other rows to validate on. Chunks already in `folder` are reused."""
    held_out = classifier.synthetic(
        min(classifier.chunk // 2, count), fonts, np.random.default_rng([seed, 0])
    )
    # These rows are always rendered anew, so a change of fonts, seed or rendering code changes the key.
    key = hashlib.sha256(held_out.X.tobytes() + held_out.y.tobytes()).hexdigest()[:16]
    chunks = []
    with progress(f"Rendering {count:,} {classifier.unit}", count) as bar:
        for number, start in enumerate(range(0, count, classifier.chunk), 1):
            size = min(classifier.chunk, count - start)
            place = folder / f"{classifier.name}-{key}" / f"{number}-{size}"
            rng = np.random.default_rng([seed, number])
            chunks.append(Chunk.find(place) or Chunk.write(place, classifier.synthetic(size, fonts, rng)))
            bar.advance(size)
    return chunks, held_out


def labelled_chunks(
    classifier: OcrClassifier,
    labels: Sequence[Labels],
    parameters: np.ndarray,
    distortions: Sequence[Distortion],
    copies: int,
    fonts: str | None,
    seed: int,
    folder: Path,
) -> list[Chunk]:
    """Chunks of augmented examples. Each also gets rendered ones, so that other text is not forgotten."""
    rng, chunks = np.random.default_rng(seed), []
    with progress(f"Augmenting the labelled {classifier.unit}"):
        for number, batch in enumerate(classifier.labelled(labels, parameters, distortions, copies, rng), 1):
            count = min(len(batch), classifier.chunk // 2)
            rendered = classifier.synthetic(count, fonts, np.random.default_rng([seed, number]))
            chunks.append(Chunk.write(folder / f"{classifier.name}-{number}", joined([batch, rendered])))
    return chunks


def plain_rows(classifier: OcrClassifier, labels: Sequence[Labels], parameters: np.ndarray) -> Batch | None:
    """The rows of labelled images as they are, to validate on. None if they give this classifier none."""
    batches = list(classifier.labelled(labels, parameters, (), 1, np.random.default_rng(0)))
    return joined(batches) if batches else None
