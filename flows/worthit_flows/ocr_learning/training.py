"""The flow that trains an OCR pipeline's classifiers: from fonts, or on from its weights with labelled photos."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worthit import registry
from worthit.arguments import one_or_many
from worthit.ceiling import change, pooled_estimate
from worthit.experiments import Trial
from worthit.findings import Finding
from worthit.ocr import OcrWeights, choose_distortions
from worthit.reporting import Curve, Report, Table, curves_figure
from worthit_flows import path
from worthit_flows.ocr_learning import inputs
from worthit_flows.ocr_learning.images import LabelledImages
from worthit_flows.ocr_learning.pictures import write_rendered
from worthit_flows.ocr_learning.task import OcrTraining, PartResult
from worthit_flows.options import OcrTrainOptions, flow_for
from worthit_flows.options.ocr import PathLike
from worthit_flows.runtime import current

_HELD_OUT_SCENES = 12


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
        columns = ["part", "rows", "epochs", "seconds", "train loss", "validation loss", "verdict"]
        rows = [
            [x.part, x.rows, x.epochs, x.seconds, x.train_loss, x.validation_loss, x.verdict]
            for x in self.parts
        ]
        return Table(columns, rows) if rows else super().table()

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
    data, output, seed, font_folder = options.data, options.output, options.seed, options.font_folder
    plugin, tune = inputs.trainable(options.pipeline), options.tune or data is not None
    classifiers = {
        each: inputs.classifier_of(plugin, each) for each in one_or_many(options.part) or plugin.classifiers
    }
    optimizers = {
        f"{each}.optimizer": registry.create(
            "optimizer", options.optimizer or (model.tuning if tune else model.training)
        )
        for each, model in classifiers.items()
    }
    start = plugin.weights() if tune or len(classifiers) < len(plugin.classifiers) else None
    distortions = choose_distortions(one_or_many(options.distortion)) if data is not None else []
    with tempfile.TemporaryDirectory(dir=current().workspace.folder("scratch")) as folder:

        def load() -> OcrTraining:
            if data is None:
                drawn = write_rendered(plugin, "scenes", _HELD_OUT_SCENES, font_folder, seed, Path(folder))
                images = LabelledImages((), drawn)
            else:
                images = LabelledImages.split(data, options.validation, start.trained_on if start else ())
            return OcrTraining(
                pipeline=plugin.name,
                classifiers=classifiers,
                images=images,
                start=start,
                tune=tune,
                distortions=distortions,
                copies=options.copies,
                counts={"words": options.words, "scenes": options.scenes},
                fonts=font_folder,
                renders=inputs.made_folder(options.renders) if options.renders else None,
                scratch=Path(folder),
                epochs=options.epochs,
                output=inputs.made_folder(output) / OcrWeights.file if output else None,
            )

        learning = path.read_data(load)
        trial = Trial.of(plugin.name, **classifiers, **optimizers, **inputs.by_role(distortions))
        return _report(learning, path.select(learning, [trial], executor=options.executor, seed=seed), output)


def _report(learning: OcrTraining, selection: path.Selection, output: PathLike | None) -> OcrTrainingResult:
    parts = learning.parts(selection.chosen.run_id if selection.chosen else "")
    result = selection.result(
        OcrTrainingResult, pipeline=learning.pipeline, parts=parts, output=Path(output) if output else None
    )
    if (
        selection.chosen
        and selection.chosen.result
        and (after := selection.chosen.result.predictions) is not None
    ):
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
        for part, (history, _) in list(learning.histories.items())[:-1]:
            losses = {"validation": history.validation_loss, "training": history.train_loss}
            curves = [Curve(side, history.examples, values) for side, values in losses.items() if values]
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
