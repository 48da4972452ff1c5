"""Training an OCR pipeline, as a task on the experiment path. A held-out row is an image."""

import tempfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from worthit import analysis
from worthit.errors import InputError
from worthit.experiments import (
    Challenge,
    HeldOut,
    KnownRows,
    LearningTask,
    Metric,
    Reference,
    Trial,
    TrialContext,
    TrialResult,
    soundness,
)
from worthit.findings import Finding
from worthit.ocr import ChunkSource, Distortion, OcrClassifier, OcrWeights, WordScore, evaluate, tally
from worthit.storage import load_folder, save_folder
from worthit.training import History
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.images import LabelledImages
from worthit_flows.ocr_learning.networks import NetworkFit, fit_network, tuning_epochs

_EPOCHS = 3
_HISTORIES = "ocr-histories"


@dataclass(frozen=True)
class PartResult:
    """How one part's training went."""

    part: str
    run_id: str
    optimizer: str
    rows: int
    epochs: int
    seconds: float
    train_loss: float
    validation_loss: float | None
    verdict: str


@dataclass(eq=False)
class OcrTraining(LearningTask):
    """`start` has the weights of the parts that are not trained and, if `tune`, those that training starts from.

    A trial has an optimizer for each part, under the role `PART.optimizer`.
    """

    pipeline: str
    classifiers: Mapping[str, OcrClassifier]
    images: LabelledImages
    start: OcrWeights | None
    tune: bool
    distortions: Sequence[Distortion]
    copies: int
    counts: Mapping[str, int | None]
    fonts: str | None
    renders: Path | None
    scratch: Path
    epochs: int | None
    output: Path | None

    def __post_init__(self) -> None:
        images = self.images
        self.metric, self.findings, self.sources = WordScore(images.held_out), images.findings, images.sources
        nothing_read = np.array([(0, tally((), each).ratio.possible) for each in images.held_out], float)
        self.held_out = HeldOut(nothing_read[:, 1], nothing_read) if images.held_out else None
        if self.held_out is None:
            self.metric = _TrainingLoss()
        self.parameters = {"pipeline": self.pipeline, "epochs": self.epochs, "copies": self.copies}
        # Of the trial that was kept. The path forgets its folder when it ends.
        self.histories: dict[str, tuple[History, str]] = {}

    def other_inputs(self, trials: Sequence[Trial]) -> str:
        return inputs.start_fingerprint(self.start, self.fonts)

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        fits: dict[str, NetworkFit] = {}
        for number, part in enumerate(self.classifiers):

            def on_progress(fraction: float, history: History | None, done: int = number) -> None:
                context.on_progress((done + fraction) / len(self.classifiers), history)

            if fitted := self._fit_part(
                part, trial[f"{part}.optimizer"], replace(context, on_progress=on_progress)
            ):
                fits[part] = fitted
                if fitted.verdict == "diverged":
                    return TrialResult(fitted.history, "diverged", fitted.findings, _metrics(fits))
        if not fits:
            raise InputError("These labels give that part nothing: a detector needs whole photos with boxes.")
        weights, worst = (
            self._weights(fits),
            max(fits.values(), key=lambda x: analysis.VERDICTS.index(x.verdict)),
        )
        assert context.folder
        weights.save(context.folder)
        histories = {part: [asdict(each.history), each.verdict] for part, each in fits.items()}
        save_folder(context.folder, _HISTORIES, 1, histories)
        curves = {
            f"{part}/{side}/loss": (each.history.examples, losses)
            for part, each in fits.items()
            for side, losses in (
                ("train", each.history.train_loss),
                ("validation", each.history.validation_loss),
            )
            if losses and len(fits) > 1
        }
        last = list(fits.values())[-1].history
        return TrialResult(
            last, worst.verdict, worst.findings, _metrics(fits), self.predict(weights), curves=curves
        )

    def predict(self, weights: OcrWeights) -> np.ndarray | None:
        return evaluate(weights.reader, self.images.held_out).ratios if self.held_out else None

    def model(self, trial: Trial, result: TrialResult, context: TrialContext) -> OcrWeights:
        assert context.folder
        stored = load_folder(context.folder, _HISTORIES, 1)[0]
        self.histories = {part: (History(**history), verdict) for part, (history, verdict) in stored.items()}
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

    def parts(self, run_id: str) -> list[PartResult]:
        return [
            PartResult(
                part,
                run_id,
                history.optimizer,
                history.rows,
                history.epochs,
                history.seconds[-1],
                history.train_loss[history.kept],
                _validation_loss(history),
                verdict,
            )
            for part, (history, verdict) in self.histories.items()
        ]

    @cached_property
    def _trained_on(self) -> frozenset[str]:
        inherited = self.start.trained_on if self.start else frozenset()
        return inherited | {self.images.digests[each.image] for each in self.images.training}

    def _fit_part(self, part: str, optimizer: Any, context: TrialContext) -> NetworkFit | None:
        """None if the labels give it no rows, as crops give a detector none."""
        classifier, images = self.classifiers[part], self.images
        initial = self.start.parts[part] if self.start and self.tune else None
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            if images.training and initial is not None:
                augmentation = self.distortions, self.copies, self.fonts, context.seed
                chunks = rows.labelled_chunks(
                    classifier, images.training, initial, *augmentation, Path(folder)
                )
                held_out = rows.plain_rows(classifier, images.held_out, initial)
            else:
                count = self.counts.get(classifier.unit) or classifier.enough // (5 if self.tune else 1)
                place = self.renders or Path(folder)
                chunks, held_out = rows.rendered_chunks(classifier, count, self.fonts, context.seed, place)
            if not chunks:
                return None
            source = ChunkSource(chunks)
            epochs = self.epochs or (tuning_epochs(source.n_rows) if self.tune else _EPOCHS)
            return fit_network(
                classifier, optimizer, source, held_out, context, epochs=epochs, initial=initial
            )

    def _weights(self, fits: Mapping[str, NetworkFit]) -> OcrWeights:
        start = self.start or OcrWeights(self.pipeline, {})
        origin = {
            part: {
                "data": "labelled and rendered" if self.images.training else "rendered",
                "rows": each.history.rows,
                "epochs": each.history.epochs,
                "optimizer": each.history.optimizer,
                "validation_loss": _validation_loss(each.history),
            }
            for part, each in fits.items()
        }
        parts = {part: each.parameters for part, each in fits.items()}
        return OcrWeights(
            self.pipeline, {**start.parts, **parts}, {**start.origin, **origin}, self._trained_on
        )


class _TrainingLoss(Metric):
    """Ranks the one trial when no image is held out."""

    name: ClassVar[str] = "train_loss"
    title: ClassVar[str] = "training loss"

    def score(self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(predicted.mean())


def _validation_loss(history: History) -> float | None:
    return history.validation_loss[history.kept] if history.validation_loss else None


def _metrics(fits: Mapping[str, NetworkFit]) -> dict[str, float]:
    histories = [each.history for each in fits.values()]
    last = histories[-1]
    return {"train_loss": last.train_loss[last.kept], "seconds": sum(each.seconds[-1] for each in histories)}
