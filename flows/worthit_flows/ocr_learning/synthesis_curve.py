"""The flow that says whether rendering more words would make the reader better on real ones."""

from typing import Any

import numpy as np

from worthit import analysis, registry
from worthit.errors import InputError
from worthit.ocr import OcrClassifier, joined
from worthit.training import ArraySource, Batch, fit
from worthit_flows.curves import CurveResult, Subset, measure_curve, record_curve
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.distortion_study import PART
from worthit_flows.options import OcrLearningCurveOptions, flow_for
from worthit_flows.runtime import current, progress, task

_SIZES = 5


@flow_for(OcrLearningCurveOptions)
def ocr_learning_curve(options: OcrLearningCurveOptions) -> CurveResult:
    """Trains the reader from nothing on growing numbers of rendered words, and validates on the real `data`."""
    question, data, words, fonts, seed = (
        options.question(),
        options.data,
        options.words,
        options.font_folder,
        options.seed,
    )
    plugin, labels = inputs.trainable(options.pipeline), inputs.placed_labels(data)
    classifier = inputs.classifier_of(plugin, PART)
    rule = registry.create("optimizer", options.optimizer or classifier.training)
    start = plugin.weights()
    current().inputs([inputs.fingerprint(labels)], [classifier, rule], inputs.start_fingerprint(start, fonts))
    real = rows.plain_rows(classifier, labels, start.parts[PART])
    if real is None:
        raise InputError(f"None of the boxes labelled in {data} lies on its image.")
    rendered = render_words(classifier, words, fonts, seed)
    shared = classifier, rule, rendered, words, real, options.epochs, seed
    measurements = measure_curve(
        train_on_subset, analysis.subset_sizes(words, _SIZES), options.repeats, *shared
    )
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
