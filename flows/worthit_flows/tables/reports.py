"""The result and the HTML report of a comparison."""

from __future__ import annotations

from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from worthit import tables, tracking
from worthit.reporting import Report, Table
from worthit_flows import path
from worthit_flows.runtime import current
from worthit_flows.tables.explanations import add_explanations, explain
from worthit_flows.tables.results import Comparison

if TYPE_CHECKING:
    from worthit.data import Dataset
    from worthit.tables import TableModel, TableTask

_COEFFICIENTS_SHOWN = 60
_CLASSES_SHOWN = 12
# A wider model is made of hashed words or an anonymous vector, and nobody reads its weights.
_MOST_COEFFICIENTS = 200_000


def report(learning: TableTask, selection: path.Selection, probe: bool = False) -> Comparison:
    """With `probe`, it also tries whether trees would do better."""
    dataset, model, session = learning.dataset, selection.model, current()
    classes, width = dataset.classes, dataset.features.width
    coefficients = (
        model.coefficients() if model and width * max(len(classes), 1) <= _MOST_COEFFICIENTS else None
    )
    rows = {
        "train": dataset.train.n_rows,
        "validation": dataset.validation.n_rows if dataset.validation else 0,
        "scored": dataset.held_out.cells.height,
    }
    result = selection.result(
        Comparison,
        task=dataset.task,
        rows=rows,
        baseline_loss=learning.baseline_loss,
        coefficients=coefficients and {name: _by_class(each, classes) for name, each in coefficients.items()},
    )
    if model:
        explain(result, learning, selection, probe)
    session.run.log(
        metrics={"baseline_loss": result.baseline_loss},
        params={f"rows.{side}": count for side, count in rows.items()},
    )
    if result.coefficients and result.best:
        best = tracking.Run(session.run.store, result.best, session.run.experiment_id)
        best.log_json("coefficients.json", result.coefficients)

    def add_sections(page: Report) -> None:
        _add_descent(page, selection, dataset)
        if model:
            add_explanations(page, result, learning, selection)
        if result.coefficients:
            _add_coefficients(page, result, dataset, model)

    learns = {getattr(entry.trial["model"], "learns", None) for entry in selection.ranking.entries}
    loss = (
        "the one that the model learns"
        if any(learns)
        else "mean log-loss"
        if classes
        else "half the mean squared error"
    )
    note = (
        f"{dataset.rows:,} rows and {width:,} features; {rows['scored']:,} rows were scored. {dataset.split.reason} "
        f"The curves are those of one fit, on {rows['train']:,} rows, and their loss is {loss}."
    )
    one_model = len({entry.trial["model"] for entry in selection.ranking.entries if entry.result}) == 1
    title = f"Predicting {dataset.target.name} from {PurePath(dataset.name).name}"
    return path.report(title, result, selection, note, add_sections, one_model)


def _add_descent(page: Report, selection: path.Selection, dataset: Dataset) -> None:
    best = selection.chosen
    if not (best and best.result and best.result.history.path) or best.trial["transform"]:
        return
    model, history = best.trial["model"], best.result.history
    alike = {
        entry.trial.name: entry.result.history
        for entry in selection.ranking.entries
        if entry.result and entry.trial["model"] == model
    }
    if figure := tables.descent_figure(
        tables.Weights(model, np.array(history.path[history.kept])), alike, dataset
    ):
        caption = "Weights are those of standardised features."
        page.add_figure("descent-paths", figure, caption)


def _by_class(values: np.ndarray, classes: tuple[str, ...]) -> float | dict[str, float]:
    return float(values[0]) if len(values) == 1 else dict(zip(classes, map(float, values), strict=True))


def _add_coefficients(report: Report, comparison: Comparison, dataset: Dataset, model: TableModel) -> None:
    """The strongest first, by their weights on the standardised features."""
    assert comparison.coefficients
    weights = model.predictor
    assert isinstance(weights, tables.Weights)
    strength = np.abs(weights.model.coefficients(weights.parameters, model.features.width)[0]).max(axis=0)
    names = list(comparison.coefficients)
    shown = [
        names[0],
        *(names[1 + index] for index in np.argsort(-strength, kind="stable")[:_COEFFICIENTS_SHOWN]),
    ]
    classes = dataset.target.classes
    rows = []
    for name in shown:
        value = comparison.coefficients[name]
        rows.append([name, *(list(value.values())[:_CLASSES_SHOWN] if isinstance(value, dict) else [value])])
    headings = list(classes[:_CLASSES_SHOWN]) if len(rows[0]) > 2 else ["coefficient"]
    meaning = {"regression": dataset.target.name, "binary": f"the log-odds of {classes[-1:] and classes[-1]}"}
    changed = meaning.get(dataset.task, "the score of each class")
    if getattr(weights.model, "learns", None) == "poisson":
        changed = f"the logarithm of {changed}"
    note = f"The change in {changed} for one unit of each feature, strongest first."
    if len(names) > len(shown):
        note += f" All {len(names) - 1:,} are in the best trial's coefficients.json."
    report.add_table("Coefficients", Table(["feature", *headings], rows), note)
