"""The flow that says whether rendering more words would make the reader better on real ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worthit import analysis, registry
from worthit.errors import InputError
from worthit.ocr import OcrClassifier, joined
from worthit.training import ArraySource, Batch, fit
from worthit_flows.curves import CurveResult, Subset, measure_curve, record_curve
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.distortion_study import PART
from worthit_flows.ocr_learning.inputs import PathLike
from worthit_flows.runtime import current, flow, progress, task

_MOST_WORDS = 500_000  # All of their rows are held in memory: about 2 GB.
_SIZES = 5


@flow("ocr-learning-curve")
def ocr_learning_curve(
    data: PathLike,
    *,
    words: int = 12_000,
    pipeline: Any = "classic",
    optimizer: Any = None,
    epochs: int = 2,
    fonts: PathLike | None = None,
    repeats: int = 2,
    forecast: Sequence[int] = (),
    wanted_loss: float | None = None,
    cost_per_example: float | None = None,
    seed: int = 0,
) -> CurveResult:
    """Trains the reader from nothing on growing numbers of rendered words, and validates on the real `data`."""
    inputs.check_count("words", words, _MOST_WORDS, least=100)
    question = analysis.Question(forecast, wanted_loss, cost_per_example)
    plugin, labels = inputs.trainable(pipeline), inputs.placed_labels(data)
    classifier = inputs.classifier_of(plugin, PART)
    rule = registry.create("optimizer", optimizer or classifier.training)
    start = plugin.weights()
    current().inputs([inputs.fingerprint(labels)], [classifier, rule], inputs.start_fingerprint(start, fonts))
    real = rows.plain_rows(classifier, labels, start.parts[PART])
    if real is None:
        raise InputError(f"None of the boxes labelled in {data} lies on its image.")
    rendered = render_words(classifier, words, str(fonts) if fonts else None, seed)
    shared = classifier, rule, rendered, words, real, epochs, seed
    measurements = measure_curve(train_on_subset, analysis.subset_sizes(words, _SIZES), repeats, *shared)
    title, unit = "Would more synthesis help?", "rendered words"
    return record_curve(title, measurements, question, unit=unit, loss_name="the reader's loss on real words")


@task
def render_words(classifier: OcrClassifier, count: int, fonts: str | None, seed: int) -> Batch:
    """The rows from which every subset is drawn."""
    batches = []
    with progress(f"Rendering {count:,} words", count) as bar:
        for start in range(0, count, classifier.chunk):
            size = min(classifier.chunk, count - start)
            batches.append(classifier.synthetic(size, fonts, np.random.default_rng([seed, start])))
            bar.advance(size)
    return joined(batches)


@task
def train_on_subset(
    subset: Subset,
    classifier: OcrClassifier,
    optimizer: Any,
    rendered: Batch,
    words: int,
    real: Batch,
    epochs: int,
    seed: int,
) -> tuple[float, float]:
    """A rendered word's loss says nothing of the gap to real ones, so no training loss is given."""
    order = np.random.default_rng([seed, subset.repeat]).permutation(len(rendered))
    source = ArraySource(rendered.take(order[: max(len(rendered) * subset.rows // words, 1)]))
    fitted = fit(classifier, optimizer, source, epochs=epochs, seed=seed + subset.repeat, curves=False)
    return float("nan"), classifier.loss(fitted.parameters, real) / len(real)
