"""Training an OCR pipeline, as a task on the experiment path. A held-out row is an image."""

import tempfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from worthit import analysis, registry
from worthit.errors import InputError
from worthit.experiments import (
    Challenge,
    HeldOut,
    KnownRows,
    LearningTask,
    LoggedMetric,
    Reference,
    Trial,
    TrialContext,
    TrialResult,
    soundness,
)
from worthit.findings import Finding
from worthit.ocr import (
    ChunkSource,
    Distortion,
    OcrClassifier,
    OcrWeights,
    WordScore,
    evaluate,
    ratios_of,
    tally,
)
from worthit.training import History
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.images import LabelledImages
from worthit_flows.ocr_learning.networks import fit_network, tuning_epochs
from worthit_flows.options import TuningOptions

_EPOCHS = 3


@dataclass(eq=False)
class OcrTraining(LearningTask):
    """`start` has the weights of the parts that are not trained and, if `tune`, those that training starts from.

    `counts` are of the examples to render, by their unit, and the folder `renders` keeps those.
    """

    options: TuningOptions
    pipeline: str
    classifiers: Mapping[str, OcrClassifier]
    images: LabelledImages
    start: OcrWeights | None
    scratch: Path
    tune: bool = True
    counts: Mapping[str, int | None] = field(default_factory=dict)
    renders: Path | None = None
    output: Path | None = None
    draws_validation_curves: ClassVar[bool] = True

    def __post_init__(self) -> None:
        images, options = self.images, self.options
        self.metric, self.findings, self.sources = WordScore(images.held_out), images.findings, images.sources
        nothing_read = np.array([(0, tally((), each).ratio.possible) for each in images.held_out], float)
        if images.held_out:
            self.held_out = HeldOut(nothing_read[:, 1], nothing_read, noun="images")
        else:
            self.metric = LoggedMetric("train_loss")
        self.parameters = {"pipeline": self.pipeline, "epochs": options.epochs, "copies": options.copies}

    def trial(self, name: str, distortions: Sequence[Distortion]) -> Trial:
        """It has each part's classifier, an optimizer under the role `PART.optimizer`, and the distortions."""
        parts: dict[str, Any] = dict(self.classifiers)
        for part, classifier in self.classifiers.items():
            usual = classifier.tuning if self.tune else classifier.training
            parts[f"{part}.optimizer"] = registry.create("optimizer", self.options.optimizer or usual)
        return Trial.of(name, **parts, **{f"distortion-{n}": each for n, each in enumerate(distortions, 1)})

    def other_inputs(self, trials: Sequence[Trial]) -> str:
        return inputs.start_fingerprint(self.start, self.options.fonts)

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        fits: dict[str, TrialResult] = {}
        for number, part in enumerate(self.classifiers):

            def on_progress(fraction: float, history: History | None, done: int = number) -> None:
                context.on_progress((done + fraction) / len(self.classifiers), history)

            if fitted := self._fit_part(part, trial, replace(context, on_progress=on_progress)):
                if fitted.verdict == "diverged":
                    return fitted
                fits[part] = fitted
        if not fits:
            raise InputError(
                "The training images give that part nothing to learn from: a reader needs labelled text, and a "
                "detector whole photos with boxes."
            )
        assert context.folder
        (weights := self._weights(fits)).save(context.folder)
        curves = {
            f"{part}/{side}/loss": (each.history.examples, losses)
            for part, each in fits.items()
            for side in ("train", "validation")
            if (losses := getattr(each.history, f"{side}_loss")) and len(fits) > 1
        }
        worst = max(fits.values(), key=lambda each: analysis.VERDICTS.index(each.verdict))
        last = list(fits.values())[-1]
        metrics = last.metrics | {"seconds": sum(each.metrics["seconds"] for each in fits.values())}
        predictions = self.predict(weights)
        return TrialResult(
            last.history, worst.verdict, worst.findings, metrics, predictions, weights, curves=curves
        )

    def predict(self, weights: OcrWeights) -> np.ndarray | None:
        return ratios_of(evaluate(weights.reader, self.images.held_out).by_image) if self.held_out else None

    def model(self, trial: Trial, result: TrialResult, context: TrialContext) -> OcrWeights:
        assert context.folder
        weights = OcrWeights.load(context.folder)
        if self.output:
            weights.save(self.output.parent)
        return weights

    def known_rows(self) -> KnownRows | None:
        """A label is a hash of the image's text. Images that the starting weights learned from count too."""
        images = self.images
        if not images.training:
            return None
        labelled = [*images.training, *images.held_out]
        keys = np.array([int(images.digests[each.image], 16) for each in labelled], np.uint64)
        texts = np.array([zlib.crc32(each.text.encode()) >> 8 for each in labelled], float)
        count = len(self._trained_on | set(images.digests.values()))
        return KnownRows(keys, texts, keys[len(images.training) :], count)

    def challenge(
        self, champion: OcrWeights, reference: Reference | None, predictions: np.ndarray
    ) -> Challenge:
        images, known = self.images, self.known_rows()
        unseen = np.array(
            [images.digests.get(each.image) not in champion.trained_on for each in images.held_out]
        )
        faults, findings = [], []
        if reference and known:
            faults = [
                soundness.row_count(reference.rows, known.count),
                soundness.changed_labels(reference, known, ()),
            ]
        if seen := int((~unseen).sum()):
            message = f"The champion was trained on {seen:,} of the {len(unseen):,} held-out images"
            findings = [Finding("ocr-seen-before", f"{message}, so the two are compared on the others.")]
        return Challenge(self.predict(champion), unseen=unseen, faults=faults, findings=findings)

    @cached_property
    def _trained_on(self) -> frozenset[str]:
        inherited = self.start.trained_on if self.start else frozenset()
        return inherited | {self.images.digests[each.image] for each in self.images.training}

    def _fit_part(self, part: str, trial: Trial, context: TrialContext) -> TrialResult | None:
        """None if the labels give it no rows, as crops give a detector none."""
        classifier, images, fonts = self.classifiers[part], self.images, self.options.font_folder
        initial, held_out = self.start.parts[part] if self.start and self.tune else None, None
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            if images.training and initial is not None:
                distortions = [each for role, each in trial.parts if role.startswith("distortion")]
                augmentation = distortions, self.options.copies, fonts, context.seed
                chunks = rows.labelled_chunks(
                    classifier, images.training, initial, *augmentation, Path(folder)
                )
                if self.draws_validation_curves:
                    held_out = rows.plain_rows(classifier, images.held_out, initial)
            else:
                count = self.counts.get(classifier.unit) or classifier.enough // (5 if self.tune else 1)
                place = self.renders or Path(folder)
                chunks, held_out = rows.rendered_chunks(classifier, count, fonts, context.seed, place)
            if not chunks:
                return None
            source, optimizer = ChunkSource(chunks), trial[f"{part}.optimizer"]
            epochs = self.options.epochs or (tuning_epochs(source.n_rows) if self.tune else _EPOCHS)
            return fit_network(
                classifier, optimizer, source, held_out, context, epochs=epochs, initial=initial
            )

    def _weights(self, fits: Mapping[str, TrialResult]) -> OcrWeights:
        start = self.start or OcrWeights(self.pipeline, {})
        parts, origin = dict(start.parts), dict(start.origin)
        for part, fitted in fits.items():
            history, parts[part] = fitted.history, fitted.model
            origin[part] = {
                "data": "labelled and rendered" if self.images.training else "rendered",
                "optimizer": history.optimizer,
                "rows": history.rows,
                "epochs": history.epochs,
                **fitted.metrics,
                "validation_loss": history.validation_loss[history.kept] if history.validation_loss else None,
                "verdict": fitted.verdict,
            }
        return OcrWeights(self.pipeline, parts, origin, self._trained_on)
