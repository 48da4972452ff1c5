"""Batch prediction as a flow, so that it can be scheduled and leaves a record."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worthit import tracking
from worthit_flows.prediction import Written, write_predictions
from worthit_flows.runtime import FlowResult, current, flow, task


@dataclass(kw_only=True)
class Predictions(FlowResult):
    """`model` is the version that answered, as NAME/VERSION."""

    model: str
    rows: int
    output: Path

    def summary(self) -> str:
        return f"Wrote {self.rows:,} predictions of {self.model} to {self.output}."


@flow("predict")
def batch_predict(model: str, data: Any, *, output: str | os.PathLike[str], read: Any = None) -> Predictions:
    """Writes one row for each row of the data. The file is replaced whole, or not at all."""
    version = choose_version(model)
    written = predict_rows(version, data, output, read)
    current().run.log(metrics={"rows": written.rows}, tags={"worthit.model": version})
    path = Path(output).expanduser().absolute()
    return Predictions(model=version, rows=written.rows, output=path, findings=written.findings)


@task
def choose_version(model: str) -> str:
    """Settles which version an alias means now, so that the record says which one answered."""
    name, version = tracking.open_registry(model).resolve(model)
    return f"{name}/{version}"


@task
def predict_rows(version: str, data: Any, output: str | os.PathLike[str], read: Any) -> Written:
    """Predicts a batch at a time."""
    return write_predictions(version, data, output, read)
