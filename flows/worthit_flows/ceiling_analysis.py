"""The flow behind `worthit ceiling`."""

import os
import tempfile
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worthit import InputError, registry
from worthit import ceiling as ceilings
from worthit.ceiling import Analysis, Pipeline, PipelinePlugin
from worthit.workspace import file_name
from worthit_flows import path
from worthit_flows.options import CeilingOptions, flow_for
from worthit_flows.runtime import FlowResult, current, fingerprint, progress, task

Data = str | os.PathLike[str] | Iterable[Any]


@dataclass(kw_only=True)
class CeilingResult(Analysis, FlowResult):
    """An analysis, with the run that recorded it."""

    pipeline: str


@flow_for(CeilingOptions)
def ceiling(options: CeilingOptions) -> CeilingResult:
    """Says which stage of a pipeline deserves the work. `data` is a path, or the examples themselves."""
    label, analysis = analysed(options.data, options.pipeline, options.sample, options.seed)
    return report(CeilingResult(pipeline=label, **vars(analysis)))


def analysed(data: Data, pipeline: Any, sample: int | None, seed: int) -> tuple[str, Analysis]:
    """The pipeline's label, and its analysis."""
    if isinstance(pipeline, Pipeline):
        label, built = " → ".join(stage.name for stage in pipeline.stages), pipeline
    else:
        plugin = registry.create("pipeline", pipeline)
        label, built = registry.spec_of(plugin), build_pipeline(plugin)
        note_inputs(plugin, built, data)
    examples = task(ceilings.examples_of)(built, data)
    return label, run_oracles(built, examples if sample is None else ceilings.sampled(examples, sample, seed))


def note_inputs(plugin: Any, pipeline: Pipeline, data: Data) -> None:
    """Records the versions of a pipeline plugin and its stages, and for an experiment file what they read."""
    session = current()
    stages = plugin.plugins().values() if hasattr(plugin, "plugins") else []
    source = Path(data).expanduser() if session.name and isinstance(data, str | os.PathLike) else None
    if source and (sources := pipeline.sources(source)) is not None:
        session.inputs([fingerprint([source, *sources])], [plugin, *stages])
    else:
        # Stages may load anything, so this key equals no other.
        session.inputs([], [plugin, *stages], extra=session.run.id)


@task
def build_pipeline(plugin: PipelinePlugin) -> Pipeline:
    """Loads the pipeline's models."""
    built = plugin.build()
    if not isinstance(built, Pipeline):
        raise InputError(
            f"{plugin.name}: build() must return a worthit.ceiling.Pipeline, but gave {built!r:.80}."
        )
    return built


@task
def run_oracles(pipeline: Pipeline, examples: Iterable[Any]) -> Analysis:
    """Scores the pipeline with ever more stages perfect."""
    with progress("Making stages perfect", len(examples) if isinstance(examples, Sized) else None) as bar:
        return ceilings.analyse(pipeline, examples, on_example=bar.advance)


@task
def report(analysis: CeilingResult) -> CeilingResult:
    """Stores the metrics, the galleries and the report."""
    session = current()
    scores = [analysis.baseline, *(row.score for row in analysis.stages)]
    session.run.log(
        metrics=ceilings.metrics_of(analysis),
        curves={"ceiling/scores": (range(len(scores)), scores)},
        tags={"ceiling.work_on": analysis.work_on},
    )
    galleries = ceilings.galleries_of(analysis)
    with tempfile.TemporaryDirectory() as scratch:
        for name, cards in galleries.items():
            (folder := Path(scratch, file_name(name.replace("+", "-")))).mkdir()
            files = [f"{place // 2 + 1}-{('before', 'fixed')[place % 2]}.jpg" for place in range(len(cards))]
            for file, (picture, _) in zip(files, cards, strict=True):
                if picture:
                    (folder / file).write_bytes(picture)
            (folder / "examples.txt").write_text("\n\n".join(text for _, text in cards), "utf-8", "replace")
            session.run.log_file(folder, "galleries")
    note = "Each row makes one more stage perfect. Its gain is the most that work on that stage can give."
    with path.reporting(
        f"Ceiling analysis of {analysis.pipeline}", analysis, "The cumulative table", note
    ) as page:
        ceilings.add_sections(page, analysis, galleries)
    return analysis
