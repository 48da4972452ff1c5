"""The flow that measures, on real held-out images, which distortions are worth training with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from worthit import registry
from worthit.arguments import one_or_many
from worthit.errors import InputError
from worthit.experiments import (
    Entry,
    HeldOut,
    MeanMetric,
    Ranking,
    Trial,
    TrialContext,
    TrialResult,
    margin,
)
from worthit.findings import Finding
from worthit.ocr import OcrWeights, WordScore, choose_distortions, evaluate
from worthit.reporting import Axis, Bar, BarChart, Report, Table
from worthit_flows import path
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.images import LabelledImages
from worthit_flows.ocr_learning.task import OcrTraining
from worthit_flows.options import OcrCompareDistortionsOptions, flow_for
from worthit_flows.runtime import current

PART = "reader"
_FEWEST_IMAGES = 3
_TIE = 0.01  # A smaller share of the loss is within what another seed would change.


@dataclass(frozen=True)
class Effect:
    """`gain` is the share of the held-out loss that this choice removes, with its 90% interval."""

    name: str
    loss: float
    score: float
    gain: float
    low: float
    high: float
    verdict: str


@dataclass(kw_only=True)
class DistortionStudy(path.Ranked):
    """Each distortion alone and all together, against plain copies."""

    measure: str
    distortions: list[Effect]

    def table(self) -> Table:
        columns = ["distortion", "held-out loss", "gain", "90% from", "to", self.measure, "verdict"]
        shown = [
            [
                e.name,
                e.loss,
                *(f"{share:+.1%}" for share in (e.gain, e.low, e.high)),
                f"{e.score:.1%}",
                e.verdict,
            ]
            for e in self.distortions
        ]
        return Table(columns, shown, best=0) if shown else super().table()

    def summary(self) -> str:
        if not self.distortions:
            return super().summary()
        named = {v: [e.name for e in self.distortions if e.verdict == v] for v in ("helps", "hurts")}
        told = [f"{verdict.capitalize()}: {', '.join(names)}." for verdict, names in named.items() if names]
        return " ".join(told) or "These images show no clear effect of any distortion."


class _ReaderLoss(MeanMetric):
    """A prediction is the reader's loss on one image."""

    name: ClassVar[str] = "validation_loss"
    title: ClassVar[str] = "held-out loss"
    bounds: ClassVar[tuple[float, float]] = (0, np.inf)

    def per_row(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return predicted


class _DistortionTask(OcrTraining):
    """Its trials differ in their distortions alone, and are ranked by the loss, which is steadier than the score."""

    draws_validation_curves = False

    def __post_init__(self) -> None:
        super().__post_init__()
        assert self.start
        reader, initial = self.classifiers[PART], self.start.parts[PART]
        self._batches = [
            batch for x in self.images.held_out if (batch := rows.plain_rows(reader, [x], initial))
        ]
        if len(self._batches) < _FEWEST_IMAGES:
            raise InputError(
                f"Comparing takes at least {_FEWEST_IMAGES} held-out images with text, but there are "
                f"{len(self._batches)}. Label more, or raise --validation."
            )
        self.metric = _ReaderLoss()
        self.held_out = HeldOut(np.zeros(len(self._batches)), self.predict(self.start), noun="images")

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        result = super().fit(trial, context)
        if result.verdict != "diverged":
            result.metrics["score"] = evaluate(result.model.reader, self.images.held_out).score
        return result

    def predict(self, weights: OcrWeights) -> np.ndarray:
        return np.array([self.classifiers[PART].loss(weights.parts[PART], batch) for batch in self._batches])

    def choose(self, ranking: Ranking) -> Entry | None:
        """Without the plain trial, there is nothing to compare with."""
        return ranking.best if _plain(ranking).score else None


@flow_for(OcrCompareDistortionsOptions)
def ocr_compare_distortions(options: OcrCompareDistortionsOptions) -> DistortionStudy:
    """Fine-tunes the reader once for each distortion, and compares each with fine-tuning on plain copies."""
    plugin, scratch = inputs.trainable(options.pipeline), current().workspace.folder("scratch")
    distortions = choose_distortions(one_or_many(options.distortion))
    classifiers, start = {PART: inputs.classifier_of(plugin, PART)}, plugin.weights()
    images = LabelledImages.split(options.data, options.validation, start.trained_on)
    learning = path.read_data(
        lambda: _DistortionTask(options, plugin.name, classifiers, images, start, scratch)
    )
    choices = {"none": [], **{registry.spec_of(each): [each] for each in distortions}}
    choices |= {"all": distortions} if len(distortions) > 1 else {}
    trials = [learning.trial(name, chosen) for name, chosen in choices.items()]
    selection = path.select(learning, trials, seed=options.seed, keep_model=False)
    effects = _effects(selection.ranking)
    result = selection.result(
        DistortionStudy, measure=WordScore(learning.images.held_out).title, distortions=effects
    )
    current().note(_finding(effect) for effect in effects if effect.verdict in ("helps", "hurts"))
    current().note(
        Finding("distortion-failed", f"{entry.trial.name} could not be tried, so it is not compared.")
        for entry in selection.ranking.added
        if entry.status == "failed"
    )
    keys = ("loss", "score", "gain", "low", "high")
    current().run.log(
        metrics={f"distortion/{e.name}/{key}": getattr(e, key) for e in effects for key in keys}
    )

    def add_figure(page: Report) -> None:
        if effects:
            page.add_figure("distortions", _figure(effects))

    note = "Every trial takes the same number of steps, and is compared with plain copies."
    return path.report("Which distortions help", result, selection, note, add_figure)


def _plain(ranking: Ranking) -> Entry:
    return next(entry for entry in ranking.added if entry.trial.name == "none")


def _effects(ranking: Ranking) -> list[Effect]:
    """Pairs each trial with the plain one, image by image."""
    baseline, effects = _plain(ranking).score, []
    for entry in ranking.added:
        if baseline and entry.score and entry.result:
            saved = baseline - entry.score
            gain = saved.value / baseline.value
            reach = (margin(saved, ranking.held_out, paired=True) or 0.0) / baseline.value
            verdict = "cannot-tell" if abs(gain) <= max(reach, _TIE) else "helps" if gain > 0 else "hurts"
            verdict = "baseline" if entry.score is baseline else verdict
            loss, score = entry.score.value, entry.result.metrics["score"]
            effects.append(Effect(entry.trial.name, loss, score, gain, gain - reach, gain + reach, verdict))
    return sorted(effects, key=lambda effect: -effect.gain)


def _finding(effect: Effect) -> Finding:
    helps = effect.verdict == "helps"
    keep = (
        "Train with the default distortions."
        if effect.name == "all"
        else f"Train with --distortion {effect.name}."
    )
    return Finding(
        f"distortion-{effect.verdict}",
        f"With {effect.name}, the held-out loss is {abs(effect.gain):.1%} {'lower' if helps else 'higher'}.",
        keep if helps else "Name only the others with --distortion, or weaken it.",
        {"gain": effect.gain, "low": effect.low, "high": effect.high},
    )


def _figure(effects: Sequence[Effect]) -> BarChart:
    bars = [Bar(one.name, one.gain, f"{one.gain:+.1%}", interval=(one.low, one.high)) for one in effects]
    return BarChart("Which distortions help", Axis("held-out loss removed (90% interval)", unit="%"), bars)
