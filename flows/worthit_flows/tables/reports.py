"""The result and the HTML report of a comparison."""

from pathlib import PurePath
from typing import Any

import numpy as np

from worthit import tables
from worthit.data import Dataset
from worthit.findings import Finding
from worthit.reporting import Report, Table, add_convergence_plots
from worthit.tables import TableModel, Weights
from worthit_flows.ranking import Ranking
from worthit_flows.tables.results import Comparison

_COEFFICIENTS_SHOWN = 60
_CLASSES_SHOWN = 12
# A wider model is made of hashed words or an anonymous vector, and nobody reads its weights.
_MOST_COEFFICIENTS = 200_000


def comparison_of(ranking: Ranking, dataset: Dataset, model: TableModel | None) -> Comparison:
    classes = dataset.target.classes
    readable = model and dataset.features.width * max(len(classes), 1) <= _MOST_COEFFICIENTS
    coefficients = model.coefficients() if model and readable else None
    return Comparison(
        best=ranking.best.run.id if ranking.best else None,
        runs=[entry.summary() for entry in ranking.entries],
        task=dataset.task,
        rows={
            "train": dataset.train.n_rows,
            "validation": dataset.validation.n_rows if dataset.validation else 0,
        },
        baseline_loss=tables.baseline_loss(dataset),
        coefficients={name: _by_class(values, classes) for name, values in coefficients.items()}
        if coefficients
        else None,
    )


def report_of(comparison: Comparison, ranking: Ranking, dataset: Dataset, findings: list[Finding]) -> Report:
    report = Report(
        f"Predicting {dataset.target.name} from {PurePath(dataset.name).name}", comparison.summary()
    )
    rows = comparison.rows
    split = f"{rows['train']:,} training rows, {rows['validation']:,} validation rows"
    loss = "mean log-loss" if dataset.target.classes else "half the mean squared error"
    report.add_table(
        "Ranking" if len(comparison.runs) > 1 else "Result",
        comparison.table(),
        f"{split}, {dataset.features.width:,} features. Loss is {loss}.",
    )
    report.add_findings(findings)
    trained = [(entry.trial, entry.result) for entry in ranking.entries if entry.result]
    one_model = len({trial.model for trial, _ in trained}) == 1
    add_convergence_plots(
        report, {trial.name: result.history for trial, result in trained}, same_objective=one_model
    )
    if ranking.best and isinstance(weights := trained[0][1].predictor, Weights):
        alike = {trial.name: result.history for trial, result in trained if trial.model == weights.model}
        if figure := tables.descent_figure(weights, alike, dataset):
            report.add_figure(
                "descent-paths",
                figure,
                "Weights are those of standardised features. The star is the best trial's end.",
            )
    if comparison.coefficients:
        _add_coefficients(report, comparison, dataset, trained[0][1].predictor)
    if len(comparison.runs) > 1:
        advice = [[run.name, run.error or " ".join(map(str, run.findings))] for run in comparison.runs]
        report.add_table("Each trial", Table(["trial", "evidence and next step"], advice))
    return report


def _by_class(values: np.ndarray, classes: tuple[str, ...]) -> float | dict[str, float]:
    return float(values[0]) if len(values) == 1 else dict(zip(classes, map(float, values), strict=True))


def _add_coefficients(report: Report, comparison: Comparison, dataset: Dataset, weights: Any) -> None:
    """The strongest first, by their weights on the standardised features."""
    assert comparison.coefficients
    strength = np.abs(weights.model.coefficients(weights.parameters, dataset.features.width)[0]).max(axis=0)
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
    note = f"The change in {changed} for one unit of each feature, strongest first."
    if len(names) > len(shown):
        note += f" All {len(names) - 1:,} are in the best trial's coefficients.json."
    report.add_table("Coefficients", Table(["feature", *headings], rows), note)
