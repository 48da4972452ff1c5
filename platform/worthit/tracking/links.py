"""Links into MLflow's UI."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from mlflow.entities import Run as MlflowRun

from worthit.reporting import COLOURS, Curve, curves_figure
from worthit.tracking import views
from worthit.tracking.history import children, latest_runs
from worthit.tracking.run import safe_key
from worthit.tracking.settings import VIEW, front_page, run_page
from worthit.tracking.store import Store

_CURVES = ("validation/loss", "train/loss")
_LEARNING_CURVE, _COMPARISONS = "learning-curve", ("compare", "sweep")


@dataclass(frozen=True)
class Links:
    """`link` opens curves or a run, and `table` all its trials, or else the runs of its flow side by side.

    `learning_curves` overlays the latest of those, unless `link` does.
    """

    link: str
    table: str | None = None
    learning_curves: str | None = None


def latest_links(store: Store, server_url: str, name: str | None = None) -> Links:
    """To the latest comparison or learning curves; failing that, the latest run; failing that, MLflow's list."""
    summaries = latest_runs(store, 20, name, finished=True)
    if not summaries:
        return Links(front_page(server_url))

    def absolute(path: str | None) -> str | None:
        return path and server_url.rstrip("/") + path

    latest_curve = next((run for run in summaries if run.flow.endswith(_LEARNING_CURVE)), None)
    overlay = absolute(
        _learning_curves(store, store.client.get_run(latest_curve.run_id)) if latest_curve else None
    )
    for summary in sorted(summaries, key=lambda run: not run.flow.endswith((*_COMPARISONS, _LEARNING_CURVE))):
        run = store.client.get_run(summary.run_id)
        if summary is latest_curve and overlay:
            return Links(overlay, absolute(_flow_table(store, run)))
        curves, table = map(absolute, _trials(store, run))
        if curves:
            return Links(curves, table, overlay)
    run = store.client.get_run(summaries[0].run_id)
    page = run_page(server_url, run.info.experiment_id, run.info.run_id)
    return Links(page, absolute(_flow_table(store, run)), overlay)


def overlays(store: Store, run_id: str, flow: str) -> dict[str, str]:
    """The titles and paths of the pages on which a run's trials, or it and its like, are side by side."""
    found: dict[str, str | None] = {}
    if flow.endswith(_LEARNING_CURVE):
        found = {
            "Overlay with earlier learning curves": _learning_curves(store, store.client.get_run(run_id))
        }
    elif flow.endswith(_COMPARISONS):
        curves, table = _trials(store, store.client.get_run(run_id))
        found = {"Curves of the best trials": curves, "Table of all trials": table}
    return {title: path for title, path in found.items() if path}


def _trials(store: Store, run: MlflowRun) -> tuple[str | None, str | None]:
    """The curves of the best trials, and the table of all."""
    trials = children(store, run.info.experiment_id, run.info.run_id, "attributes.status = 'FINISHED'")
    if not trials:
        return None, None
    metric = safe_key(run.data.tags.get("worthit.metric", "validation_loss"))
    order = next((key for key in (metric, "validation_loss", "train_loss") if _having(trials, key)), None)
    ranked, rises = _ranked(trials, order, run.data.tags.get("worthit.best")) if order else (trials, True)
    condition = f"tags.`mlflow.parentRunId` = '{run.info.run_id}'"
    tags = ["worthit.verdict", "worthit.action"]
    table = views.table(store, trials, condition, tags, (order, rises) if order else None)
    # One curve that blows up flattens all the others.
    sound = [trial for trial in ranked if trial.data.tags.get("worthit.verdict") != "diverged"]
    keys = (metric,) if run.data.tags["worthit.flow"] == "sweep" else _CURVES
    curve = next((key for key in keys if _having(sound, key)), None)
    return curve and _overlay(store, _having(sound, curve), curve), table


def _ranked(trials: Sequence[MlflowRun], key: str, best_id: str | None) -> tuple[list[MlflowRun], bool]:
    """Best first, and whether the metric then rises. The winner shows which end is the better one."""
    ranked = sorted(_having(trials, key), key=lambda trial: trial.data.metrics[key])
    values = {trial.info.run_id: trial.data.metrics[key] for trial in ranked}
    low, high = min(values.values()), max(values.values())
    rises = values.get(best_id, low) - low <= high - values.get(best_id, low)
    return ranked if rises else ranked[::-1], rises


def _learning_curves(store: Store, run: MlflowRun) -> str | None:
    """This one, and the latest before it in its experiment."""
    # A run that found nothing changed has no curve, and no such tag.
    condition = f"{_same_flow(run)} and tags.`worthit.dominant` != '' and created < {run.info.start_time}"
    earlier = store.client.search_runs([run.info.experiment_id], condition, max_results=len(COLOURS) - 1)
    if _CURVES[0] not in run.data.metrics:
        return None
    return _overlay(store, [*reversed(_having(earlier, _CURVES[0])), run], _CURVES[0], log_x=True)


def _overlay(store: Store, runs: Sequence[MlflowRun], curve: str, log_x: bool = False) -> str:
    """As many runs as there are colours, on the scales that a report would choose."""
    runs, lines = runs[: len(COLOURS)], []
    for run in runs:
        history = store.client.get_metric_history(run.info.run_id, curve)
        lines.append(Curve("", [point.step for point in history], [point.value for point in history]))
    figure = curves_figure("", "", "", lines)
    return views.chart(store, runs, curve, log_x or figure.x.log, figure.y.log) or _metric_page(runs, curve)


def _metric_page(runs: Sequence[MlflowRun], curve: str) -> str:
    """It needs no saved view, but picks its colours by chance."""
    query = {
        "runs": [run.info.run_id for run in runs],
        "metric": curve,
        "experiments": [runs[0].info.experiment_id],
        "plot_metric_keys": [curve],
    }
    encoded = {key: json.dumps(value, separators=(",", ":")) for key, value in query.items()}
    return f"/#/metric?{urlencode({**encoded, 'x_axis': 'step', **VIEW}, quote_via=quote)}"


def _flow_table(store: Store, run: MlflowRun) -> str | None:
    return views.table(store, [run], _same_flow(run), ["worthit.outcome"], None)


def _same_flow(run: MlflowRun) -> str:
    return f"tags.`worthit.flow` = '{run.data.tags['worthit.flow']}'"


def _having(runs: Sequence[MlflowRun], metric: str) -> list[MlflowRun]:
    return [run for run in runs if metric in run.data.metrics]
