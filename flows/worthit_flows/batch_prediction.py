"""Batch prediction as a flow, so that it can be scheduled and leaves a record."""

from dataclasses import dataclass, field
from pathlib import Path

from worthit import external, registry, tracking
from worthit.data import find_files
from worthit_flows.options import PredictOptions, flow_for
from worthit_flows.prediction import write_predictions
from worthit_flows.runtime import FlowResult, current, fingerprint, task


@dataclass(kw_only=True)
class Predictions(FlowResult):
    """`model` is the version that answered, as NAME/VERSION."""

    model: str
    rows: int
    output: Path
    content: str = field(default="predictions of", repr=False)

    def summary(self) -> str:
        return f"Wrote {self.rows:,} {self.content} {self.model} to {self.output}."


@flow_for(PredictOptions)
def batch_predict(options: PredictOptions) -> Predictions:
    """Writes one row for each row of the data. The file is replaced whole, or not at all."""
    version, path = choose_version(options.model), Path(options.output).expanduser().absolute()
    if current().name:
        note_inputs(version, [options.data], path)
    written = task(write_predictions)(version, options.data, options.output, options.read, options.interval)
    current().run.log(metrics={"rows": written.rows}, tags={"worthit.model": version})
    return Predictions(model=version, rows=written.rows, output=path, findings=written.findings)


def note_inputs(version: str, sources: list[str], output: Path) -> None:
    """Lets an experiment file skip the run, unless the model reads images or runs code that is not a plugin's."""
    model = tracking.load(version)
    if model.kind == "ocr" or isinstance(getattr(model, "predictor", None), external.FittedExternal):
        return
    name, _, number = version.rpartition("/")
    # A model that was deleted and trained again starts at version 1, but in another run.
    made_by = next(
        one.run_id for one in tracking.open_registry(name).versions(name) if one.version == int(number)
    )
    code = [
        plugin.code_hash
        for kind in ("model", "transform", "recommender")
        for plugin in registry.available(kind)
    ]
    # Folders' names can be columns.
    rows = fingerprint(
        source for data in sources for file in find_files(data) for source in (str(file), file)
    )
    current().inputs([rows], [], " ".join([version, made_by, *code]), output)


@task
def choose_version(model: str) -> str:
    """Settles which version an alias means now, so that the record says which one answered."""
    name, version = tracking.open_registry(model).resolve(model)
    return f"{name}/{version}"
