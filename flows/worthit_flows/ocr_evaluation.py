"""The flow behind `worthit ocr evaluate`."""

from dataclasses import dataclass

from worthit.ceiling import sampled
from worthit.ocr import OcrEvaluation, Reader, evaluate, read_labels
from worthit.reporting import Table
from worthit_flows import path
from worthit_flows.ceiling_analysis import note_inputs
from worthit_flows.options import OcrEvaluateOptions, flow_for
from worthit_flows.runtime import FlowResult, current, progress, task

_WORST_SHOWN = 30


@dataclass(kw_only=True)
class OcrEvaluationResult(OcrEvaluation, FlowResult):
    """An evaluation, with the run that recorded it."""


@flow_for(OcrEvaluateOptions)
def ocr_evaluate(options: OcrEvaluateOptions) -> OcrEvaluationResult:
    """Scores an OCR pipeline on labelled images."""
    labels = task(read_labels)(options.data, options.protocol)
    labels = labels if options.sample is None else sampled(labels, options.sample, options.seed)
    reader = Reader(options.pipeline)
    note_inputs(reader.plugin, reader.pipeline, options.data)
    with progress(f"Reading with {reader.name}", len(labels)) as bar:
        return report(OcrEvaluationResult(**vars(task(evaluate)(reader, labels, bar.advance))))


@task
def report(result: OcrEvaluationResult) -> OcrEvaluationResult:
    """Stores the metrics, what was read from each image, and a report of the worst."""
    metrics = {f"ocr/{name}": value for name, value in result.metrics.items()}
    current().run.log(
        metrics=metrics | path.metrics_of(result.estimate), tags={"ocr.pipeline": result.pipeline}
    )
    current().run.log_json("images.json", result.by_image)
    rows = [
        [each.path.name, each.tally.right, each.labelled_text[:300], (each.error or each.text)[:300]]
        for each in sorted(result.by_image, key=lambda each: -each.tally.errors)[:_WORST_SHOWN]
        if each.tally.errors
    ]
    with path.reporting(f"Evaluation of {result.pipeline}", result, "Scores") as page:
        if rows:
            page.add_table(
                "The images with most errors", Table(["Image", "Words right", "Labelled", "Read"], rows)
            )
    return result
