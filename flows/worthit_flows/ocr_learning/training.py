"""The flow that trains an OCR pipeline's classifiers: from fonts, or on from its weights with labelled photos."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worthit.arguments import one_or_many
from worthit.ceiling import change, pooled_estimate
from worthit.findings import Finding
from worthit.ocr import OcrWeights, choose_distortions
from worthit.reporting import Curve, Report, Table, curves_figure
from worthit_flows import path
from worthit_flows.ocr_learning import inputs
from worthit_flows.ocr_learning.images import LabelledImages
from worthit_flows.ocr_learning.pictures import write_rendered
from worthit_flows.ocr_learning.task import OcrTraining
from worthit_flows.options import OcrTrainOptions, flow_for
from worthit_flows.runtime import current

_HELD_OUT_SCENES = 12


@dataclass(frozen=True)
class PartResult:
    """How one part's training went, as the weights' `origin` has it."""

    part: str
    run_id: str
    data: str
    optimizer: str
    rows: int
    epochs: int
    seconds: float
    train_loss: float
    validation_loss: float | None
    verdict: str


@dataclass(kw_only=True)
class OcrTrainingResult(path.Ranked):
    """`score` is the `measure` on held-out images, and `before` that of the starting weights on the same."""

    pipeline: str
    parts: list[PartResult]
    output: Path | None
    judged_on: str = ""
    measure: str = ""
    score: float | None = None
    before: float | None = None

    def table(self) -> Table:
        keys = ("part", "rows", "epochs", "seconds", "train_loss", "validation_loss", "verdict")
        rows = [[getattr(part, key) for key in keys] for part in self.parts]
        return Table([key.replace("_", " ") for key in keys], rows) if rows else super().table()

    def summary(self) -> str:
        if self.chosen is None:
            return super().summary()
        before = "" if self.before is None else f", against {self.before:.1%} before"
        scored = (
            "" if self.score is None else f" On {self.judged_on}, {self.measure} is {self.score:.1%}{before}."
        )
        entry = self.registration
        model = self.output or (entry and (entry.name if entry.promoted else f"{entry.name}/{entry.version}"))
        use = f" Read with --pipeline {self.pipeline}:model={model}" if model else ""
        return f"Trained the {' and the '.join(each.part for each in self.parts)}.{scored}{use}"


@flow_for(OcrTrainOptions)
def ocr_train(options: OcrTrainOptions) -> OcrTrainingResult:
    """Trains from nothing on rendered text; with `data` or `tune`, goes on from the pipeline's weights."""
    plugin, data, output = inputs.trainable(options.pipeline), options.data, options.output
    parts, tune = one_or_many(options.part) or plugin.classifiers, options.tune or data is not None
    classifiers = {part: inputs.classifier_of(plugin, part) for part in parts}
    start = plugin.weights() if tune or len(classifiers) < len(plugin.classifiers) else None
    distortions = choose_distortions(one_or_many(options.distortion)) if data is not None else []
    with tempfile.TemporaryDirectory(dir=current().workspace.folder("scratch")) as folder:
        scratch = Path(folder)

        def load() -> OcrTraining:
            if data is None:
                drawn = write_rendered(
                    plugin, "scenes", _HELD_OUT_SCENES, options.font_folder, options.seed, scratch
                )
                images = LabelledImages((), drawn)
            else:
                images = LabelledImages.split(data, options.validation, start.trained_on if start else ())
            counts = {"words": options.words, "scenes": options.scenes}
            renders = inputs.made_folder(options.renders) if options.renders else None
            file = inputs.made_folder(output) / OcrWeights.file if output else None
            return OcrTraining(
                options, plugin.name, classifiers, images, start, scratch, tune, counts, renders, file
            )

        learning = path.read_data(load)
        trial = learning.trial(plugin.name, distortions)
        selection = path.select(learning, [trial], executor=options.executor, seed=options.seed)
        return _report(learning, selection, Path(output) if output else None)


def _report(learning: OcrTraining, selection: path.Selection, output: Path | None) -> OcrTrainingResult:
    result = selection.result(OcrTrainingResult, pipeline=learning.pipeline, parts=[], output=output)
    if not (selection.chosen and (trained := selection.chosen.result)):
        return path.report("OCR training", result, selection)
    origin, earlier = selection.model.origin, learning.start.origin if learning.start else {}
    # Labels may give a part no rows, and it then stays as it was.
    parts = [part for part in learning.classifiers if origin.get(part) != earlier.get(part)]
    result.parts = [PartResult(part, selection.chosen.run_id, **origin[part]) for part in parts]
    if (after := trained.predictions) is not None:
        kind = "held-out images" if learning.images.training else "rendered scenes"
        result.judged_on, result.measure = f"{len(after):,} {kind}", learning.metric.title
        result.score = pooled_estimate(after)[0]
        if learning.start and (before := learning.predict(learning.start)) is not None:
            result.before = pooled_estimate(before)[0]
            current().note([_change(before, after, result.judged_on)])
        current().run.log(
            metrics={"validation/score": result.score, "validation/score_before": result.before}
        )

    def add_other_parts(page: Report) -> None:
        """The path draws the curves of the last part."""
        for part in parts[:-1]:
            sides = {"validation": f"{part}/validation/loss", "training": f"{part}/train/loss"}
            curves = [
                Curve(side, *trained.curves[key]) for side, key in sides.items() if key in trained.curves
            ]
            page.add_figure(part, curves_figure(f"The {part}", "rows seen", "loss", curves))

    return path.report("OCR training", result, selection, add_sections=add_other_parts)


def _change(before: np.ndarray, after: np.ndarray, judged_on: str) -> Finding:
    gain, low, high = change(before, after)
    numbers = {"gain": gain, "low": low, "high": high}
    told = f"on {judged_on}: {100 * gain:+.1f} points (90%: {100 * low:+.1f} to {100 * high:+.1f})."
    if low > 0:
        return Finding("training-helped", f"The new weights read better {told}", evidence=numbers)
    if high < 0:
        action = "Keep the old weights. Check the labels, or lower the optimizer's lr."
        return Finding("training-hurt", f"The new weights read worse {told}", action, numbers)
    return Finding("training-unclear", f"No clear change {told}", "More labelled images would tell.", numbers)
