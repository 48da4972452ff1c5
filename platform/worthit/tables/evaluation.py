"""A table model's predictions for a labelled file or frame."""

from typing import Any

import numpy as np

from worthit import data
from worthit.data import Column
from worthit.experiments import HeldOut, LabelledPredictions, Reference
from worthit.tables.challenge import row_keys
from worthit.tables.model import TableModel


def predict_labelled(
    model: TableModel, source: Any, read: Any, reference: Reference | None, metric: Any = None
) -> LabelledPredictions:
    """The rows are weighted, and resampled, as those were on which the model made its promise."""
    features, target, details = model.features, model.target, reference.details if reference else {}
    table = data.open_table(source, read, [target.name, *features.inputs])
    weight = Column(**details["weight"]) if details.get("weight") else None
    examples, findings = data.read_validation(table, features, target, weight)
    cells = examples.cells
    labels = cells.get_column(target.name)
    truth = target.to_model(labels) if target.classes else labels.to_numpy().astype(float)
    weights = cells.get_column(weight.name).to_numpy() if weight and weight.name in cells else None
    if factors := details.get("class_weights"):
        weights = np.array(factors)[truth.astype(int)] * (1 if weights is None else weights)
    split = details.get("split", {})
    units = None
    if split.get("column") in cells.columns and split["name"] == "group":
        units = data.group_hashes(cells.get_column(split["column"]), np.arange(len(truth)), 0)
    predictions = model.estimates(cells)
    # Nothing is compared with a baseline here.
    rows = HeldOut(truth, predictions, weights, units, classes=target.classes)
    columns = [Column(**column) for column in details.get("columns", ())]
    keys = row_keys(cells, columns) if columns and all(column.name in cells for column in columns) else None
    seen = None
    if "split" in model.origin:
        seen = data.may_have_trained_on(model.origin["split"], data.unambiguous(examples, features.columns))
    sources = {table.name: table.fingerprint()}
    return LabelledPredictions(target.task, rows, predictions, sources, findings, keys, seen, model.as_scored)
