"""The flow that measures, on real held-out images, which distortions are worth training with."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from worthit import registry
from worthit.ceiling import paired_interval
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.ocr import (
    ChunkSource,
    Distortion,
    Labels,
    OcrClassifier,
    OcrWeights,
    choose_distortions,
    evaluate,
)
from worthit.reporting import COLOURS, Report, Table, new_figure, plain
from worthit.training import Batch
from worthit_flows.ocr_learning import inputs, rows
from worthit_flows.ocr_learning.inputs import PathLike
from worthit_flows.ocr_learning.teaching import teach, tuning_epochs
from worthit_flows.runtime import FlowResult, current, describe, flow, map_trials, task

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
class DistortionStudy(FlowResult):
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
        return Table(columns, shown, best=0)

    def summary(self) -> str:
        named = {v: [e.name for e in self.distortions if e.verdict == v] for v in ("helps", "hurts")}
        told = [f"{verdict.capitalize()}: {', '.join(names)}." for verdict, names in named.items() if names]
        return " ".join(told) or "These images show no clear effect of any distortion."


@dataclass(frozen=True)
class Setting:
    """What every trial shares, so that they differ in their distortions alone."""

    classifier: OcrClassifier
    optimizer: Any
    start: OcrWeights
    labels: Sequence[Labels]
    held_out: Sequence[Labels]
    held_out_rows: Sequence[Batch]
    copies: int
    epochs: int | None
    fonts: str | None
    seed: int


@flow("ocr-compare-distortions")
def ocr_compare_distortions(
    data: PathLike,
    *,
    distortion: Any = (),
    pipeline: Any = "classic",
    optimizer: Any = None,
    epochs: int | None = None,
    copies: int = 16,
    fonts: PathLike | None = None,
    validation: float | PathLike = 0.3,
    seed: int = 0,
) -> DistortionStudy:
    """Fine-tunes the reader once for each distortion, and compares each with fine-tuning on plain copies."""
    inputs.check_count("copies", copies, inputs.MOST_COPIES, least=2)
    plugin, distortions = inputs.trainable(pipeline), choose_distortions(inputs.listed(distortion))
    classifier, start = inputs.classifier_of(plugin, PART), plugin.weights()
    rule = registry.create("optimizer", optimizer or classifier.tuning)
    labels, held_out = inputs.split_labels(data, validation)
    plugins = [classifier, rule, *distortions]
    current().inputs([inputs.fingerprint([*labels, *held_out])], plugins, inputs.materials(start, fonts))
    by_image = [batch for x in held_out if (batch := rows.plain_rows(classifier, [x], start.parts[PART]))]
    if len(by_image) < _FEWEST_IMAGES:
        raise InputError(
            f"Comparing takes at least {_FEWEST_IMAGES} held-out images with text, but there are {len(by_image)}. "
            "Label more, or raise --validation."
        )
    folder = str(fonts) if fonts else None
    setting = Setting(classifier, rule, start, labels, held_out, by_image, copies, epochs, folder, seed)
    choices = {"none": [], **{registry.spec_of(each): [each] for each in distortions}}
    choices |= {"all": distortions} if len(distortions) > 1 else {}
    outcomes = {}
    for (name, _), outcome in map_trials(
        try_distortions, list(choices.items()), setting, label=lambda c: c[0]
    ):
        if not isinstance(outcome, Exception):
            outcomes[name] = outcome
        elif name == "none":
            raise outcome
        else:
            current().note([Finding("distortion-failed", f"{name} could not be tried: {describe(outcome)}")])
    return record_effects(outcomes)


@task
def try_distortions(
    choice: tuple[str, Sequence[Distortion]], setting: Setting
) -> tuple[np.ndarray, float, str]:
    """The loss on each held-out image after fine-tuning, and the whole pipeline's score and its name."""
    (name, distortions), classifier, initial = choice, setting.classifier, setting.start.parts[PART]
    with tempfile.TemporaryDirectory(dir=current().workspace.folder("scratch")) as folder:
        multiplying = distortions, setting.copies, setting.fonts, setting.seed
        chunks = rows.labelled_chunks(classifier, setting.labels, initial, *multiplying, Path(folder))
        if not chunks:
            raise InputError("None of the training images has labelled text. Lower --validation.")
        source = ChunkSource(chunks)
        settings: dict[str, Any] = {
            "epochs": setting.epochs or tuning_epochs(source.n_rows),
            "seed": setting.seed,
        }
        taught = teach(name, classifier, setting.optimizer, source, None, initial=initial, **settings)
    weights = replace(setting.start, parts={**setting.start.parts, PART: taught.parameters})
    evaluation = evaluate(weights.reader, setting.held_out)
    losses = np.array([classifier.loss(taught.parameters, batch) for batch in setting.held_out_rows])
    return losses, evaluation.score, evaluation.measure


@task
def record_effects(outcomes: dict[str, tuple[np.ndarray, float, str]]) -> DistortionStudy:
    """Pairs each trial with the plain one, image by image."""
    plain_losses, _, measure = outcomes["none"]
    effects = []
    for name, (losses, score, _) in outcomes.items():
        gain = paired_interval((plain_losses - losses) / plain_losses.mean(), unseen=(0, 1e-9))
        clear = "helps" if gain.low > 0 else "hurts" if gain.high < 0 else "cannot-tell"
        verdict = "baseline" if name == "none" else clear if abs(gain.value) > _TIE else "cannot-tell"
        effects.append(Effect(name, float(losses.mean()), score, gain.value, gain.low, gain.high, verdict))
    result = DistortionStudy(measure=measure, distortions=sorted(effects, key=lambda effect: -effect.gain))
    session = current()
    session.note(_finding(effect) for effect in result.distortions if effect.verdict in ("helps", "hurts"))
    keys = ("loss", "score", "gain", "low", "high")
    session.run.log(metrics={f"distortion/{e.name}/{key}": getattr(e, key) for e in effects for key in keys})
    report = Report("Which distortions help", result.summary())
    report.add_figure("distortions", _figure(result.distortions))
    report.add_table("Against plain copies", result.table(), "Every trial takes the same number of steps.")
    report.add_findings(session.findings)
    session.publish(report)
    return result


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


def _figure(effects: Sequence[Effect]) -> Any:
    figure, axes = new_figure("Which distortions help", "held-out loss removed, % (90% interval)", "")
    gain, low, high = 100 * np.array([(e.gain, e.low, e.high) for e in effects[::-1]]).T
    axes.errorbar(
        gain, range(len(gain)), xerr=(gain - low, high - gain), fmt="o", color=COLOURS[0], capsize=4
    )
    axes.set_yticks(range(len(gain)), [plain(effect.name) for effect in effects[::-1]])
    axes.axvline(0, color="grey", linewidth=1)
    return figure
