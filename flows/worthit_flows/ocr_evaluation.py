"""The flow behind `worthit ocr evaluate`."""

from dataclasses import dataclass

from worthit.ceiling import sampled
from worthit.experiments import Estimate
from worthit.ocr import Labels, OcrEvaluation, OcrPipeline, Reader, evaluate, read_labels
from worthit.reporting import Report, Table
from worthit_flows.ceiling_analysis import note_inputs
from worthit_flows.options import OcrEvaluateOptions, flow_for
from worthit_flows.runtime import FlowResult, current, progress, task

_WORST_SHOWN = 30


@dataclass(kw_only=True)
class OcrEvaluationResult(FlowResult):
    """`score` is the named `measure`, from 0 to 1, and `low` to `high` is its 90% interval."""

    pipeline: str
    measure: str
    protocol: str
    images: int
    score: float
    low: float
    high: float
    estimate: Estimate
    metrics: dict[str, float]

    def summary(self) -> str:
        return (
            f"{self.pipeline}: {self.measure} {self.score:.1%} ({self.low:.1%} to {self.high:.1%}) "
            f"on {self.images:,} images, by the {self.protocol} protocol."
        )

    def table(self) -> Table:
        return Table(["Measure", "Value"], [[name, round(value, 4)] for name, value in self.metrics.items()])


@flow_for(OcrEvaluateOptions)
def ocr_evaluate(options: OcrEvaluateOptions) -> OcrEvaluationResult:
    """Scores an OCR pipeline on labelled images."""
    labels = load_labels(options)
    reader = load_reader(options.pipeline)
    note_inputs(reader.plugin, reader.pipeline, options.data)
    return record_scores(read_images(reader, labels))


@task
def load_labels(options: OcrEvaluateOptions) -> list[Labels]:
    """Reads the labels, and checks that their images are there."""
    labels = read_labels(options.data, options.protocol)
    return labels if options.sample is None else sampled(labels, options.sample, options.seed)


@task
def load_reader(pipeline: str | OcrPipeline | None) -> Reader:
    """Loads the pipeline's models."""
    return Reader(pipeline)


@task
def read_images(reader: Reader, labels: list[Labels]) -> OcrEvaluation:
    """Reads and scores every image."""
    with progress(f"Reading with {reader.name}", len(labels)) as bar:
        return evaluate(reader, labels, bar.advance)


@task
def record_scores(evaluation: OcrEvaluation) -> OcrEvaluationResult:
    """Stores the metrics, what was read from each image, and a report of the worst."""
    result = OcrEvaluationResult(
        pipeline=evaluation.pipeline,
        measure=evaluation.measure,
        protocol=evaluation.protocol,
        images=len(evaluation.images),
        score=evaluation.score,
        low=evaluation.low,
        high=evaluation.high,
        estimate=Estimate(evaluation.measure, evaluation.score, evaluation.low, evaluation.high),
        metrics=evaluation.metrics,
        findings=evaluation.findings,
    )
    session = current()
    session.run.log(
        metrics={f"ocr/{name}": value for name, value in result.metrics.items()},
        tags={"ocr.pipeline": result.pipeline},
    )
    session.run.log_json("images.json", evaluation.images)
    report = Report(f"Evaluation of {result.pipeline}", result.summary())
    report.add_table("Scores", result.table())
    report.add_findings(result.findings)
    worst = sorted(
        (each for each in evaluation.images if each.tally.errors), key=lambda each: -each.tally.errors
    )
    rows = [
        [each.path.name, each.tally.right, each.labelled_text[:300], (each.error or each.text)[:300]]
        for each in worst[:_WORST_SHOWN]
    ]
    if rows:
        report.add_table(
            "The images with most errors", Table(["Image", "Words right", "Labelled", "Read"], rows)
        )
    session.publish(report)
    return result
