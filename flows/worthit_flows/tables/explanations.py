"""What the held-out rows tell of the winner: its mistakes, the columns that it leans on, and a race's candidates."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from worthit import tables, tracking
from worthit.findings import Finding
from worthit.reporting import Curve, Report, Table, curves_figure, rounded
from worthit_flows.runtime import current

if TYPE_CHECKING:
    from worthit.experiments import Trial, TrialResult
    from worthit.tables import TableTask
    from worthit_flows.path import Selection
    from worthit_flows.tables.results import Comparison

_COLUMNS_SHOWN = 20
# Importance may take this share of the winner's seconds, within these limits.
_SHARE, _LEAST_SECONDS, _MOST_SECONDS = 0.04, 0.15, 2.0


def explain(comparison: Comparison, learning: TableTask, selection: Selection, probe: bool) -> None:
    """Fills in the result's own fields, and records them with the winner's run."""
    result, dataset, session = selection.chosen_result, learning.dataset, current()
    candidates = [_candidate(trial, outcome) for trial, outcome in result.children]
    comparison.candidates = sorted(
        candidates, key=lambda one: (-one["weight"], -one["folds"], one["validation_loss"] or 0)
    )
    if result.model:
        seconds = min(max(_SHARE * result.metrics["seconds"], _LEAST_SECONDS), _MOST_SECONDS)
        comparison.importance = tables.importance(result.model, dataset, learning.metric, seconds)
        # The probe is only advice, so nothing that goes wrong in it may cost the run.
        with contextlib.suppress(Exception):
            session.note(tables.probe_trees(dataset, result.model, learning.metric) if probe else [])
    if result.predictions is not None:
        comparison.segments = tables.worst_segments(
            dataset, learning.held_out, learning.chances(result), learning.metric
        )
    if threshold := selection.model.threshold:
        comparison.threshold = threshold.value
        message = (
            f"The model predicts {dataset.classes[threshold.index]!r} where its probability is above "
            f"{rounded(threshold.value)}, which suits the {learning.metric.title}."
        )
        session.note([Finding("threshold-chosen", message, evidence={"threshold": threshold.value})])
    if comparison.best and (comparison.importance or comparison.segments):
        run = tracking.Run(session.run.store, comparison.best, session.run.experiment_id)
        run.log_json(
            "explanation.json", {"importance": comparison.importance, "segments": comparison.segments}
        )


def add_explanations(page: Report, comparison: Comparison, learning: TableTask, selection: Selection) -> None:
    result, rows = selection.chosen_result, learning.unweighted
    if comparison.candidates:
        _add_race(page, comparison, result)
    scored = "training rows, since none were held out" if rows.in_sample else "held-out rows"
    if result.predictions is not None and rows.classes:
        chances, model = learning.chances(result), selection.model
        note = f"How the {len(rows):,} {scored} were predicted."
        page.add_table("Confusion matrix", tables.confusion_table(rows, model.decide(chances)), note)
        figures = tables.classifier_figures(rows, chances, getattr(learning.metric, "index", 1))
        page.add_figures(figures, "The grey lines are those of chance, and of true probabilities.")
    elif result.predictions is not None:
        figures = tables.residuals_figures(rows, result.predictions, learning.dataset.target.name)
        page.add_figures(figures, f"On {len(rows):,} {scored}.")
    if comparison.importance:
        lines = [
            [one.column, _percent(one.rise), _percent(one.error)]
            for one in comparison.importance[:_COLUMNS_SHOWN]
        ]
        note = "How much the held-out loss rises when a column is shuffled. Columns that say the same share the credit."
        page.add_table("Importance", Table(["column", "rise in %", "standard error"], lines), note)
    if comparison.segments:
        lines = [
            [one.column, one.value, one.rows, round(one.ratio, 1), _percent(one.share_of_loss)]
            for one in comparison.segments
        ]
        columns = ["column", "value", "rows", "times the others' loss", "% of the loss"]
        page.add_table(
            "Where it does worst", Table(columns, lines), "Held-out rows with a clearly higher loss."
        )


def _add_race(page: Report, comparison: Comparison, result: TrialResult) -> None:
    history = result.history
    curve = Curve("blend", history.seconds, history.validation_loss)
    caption = (
        "A point for each candidate that finished. These losses chose the weights, so they are a little low."
    )
    page.add_figure("race", curves_figure("The blend's held-out loss", "seconds", "loss", [curve]), caption)
    lines = [
        [
            one["name"],
            one["status"],
            _percent(one["weight"]) or None,
            one["validation_loss"],
            round(one["seconds"], 2),
        ]
        for one in comparison.candidates
    ]
    page.add_table(
        "Candidates", Table(["candidate", "status", "weight in %", "held-out loss", "seconds"], lines)
    )


def _candidate(trial: Trial, outcome: TrialResult | Exception) -> dict[str, Any]:
    metrics = {} if isinstance(outcome, Exception) else outcome.metrics
    status = "completed" if "validation_loss" in metrics else "dropped" if metrics else "failed"
    numbers = {key: metrics.get(key, 0.0) for key in ("weight", "folds", "seconds")}
    return {
        "name": trial.name,
        "status": status,
        "validation_loss": metrics.get("validation_loss"),
        **numbers,
    }


def _percent(share: float) -> float:
    return round(100 * share, 1) + 0.0
