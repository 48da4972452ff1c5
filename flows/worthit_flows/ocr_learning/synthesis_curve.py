"""The flow that says whether rendering more words would make the reader better on real ones."""

import numpy as np

from worthit import analysis, registry
from worthit.errors import InputError
from worthit.ocr import OcrClassifier, joined
from worthit.training import ArraySource, Batch, fit
from worthit_flows import path
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.distortion_study import PART
from worthit_flows.options import OcrLearningCurveOptions, flow_for
from worthit_flows.runtime import current, progress, task

_SIZES = 5


@flow_for(OcrLearningCurveOptions)
def ocr_learning_curve(options: OcrLearningCurveOptions) -> path.CurveResult:
    """Trains the reader from nothing on growing numbers of rendered words, and validates on the real `data`."""
    question, words, fonts, seed = options.question(), options.words, options.font_folder, options.seed
    plugin, labels = inputs.trainable(options.pipeline), inputs.placed_labels(options.data)
    classifier, start = inputs.classifier_of(plugin, PART), plugin.weights()
    rule = registry.create("optimizer", options.optimizer or classifier.training)
    key = current().inputs(
        [inputs.fingerprint(labels)], [classifier, rule], inputs.start_fingerprint(start, fonts)
    )
    real = rows.plain_rows(classifier, labels, start.parts[PART])
    if real is None:
        raise InputError(f"None of the boxes labelled in {options.data} lies on its image.")
    rendered = render_words(classifier, words, fonts, seed)

    def losses(count: int, repeat: int) -> tuple[float, float]:
        """A rendered word's loss says nothing of the gap to real ones, so no training loss is given."""
        order = np.random.default_rng([seed, repeat]).permutation(len(rendered))
        source = ArraySource(rendered.take(order[: max(len(rendered) * count // words, 1)]))
        fitted = fit(classifier, rule, source, epochs=options.epochs, seed=seed + repeat, curves=False)
        return float("nan"), classifier.loss(fitted.parameters, real) / len(real)

    measurements = path.measure_curve(losses, analysis.subset_sizes(words, _SIZES), options.repeats, key)
    title, loss_name = "Would more synthesis help?", "the reader's loss on real words"
    return path.record_curve(title, loss_name, measurements, question, unit="rendered words")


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
