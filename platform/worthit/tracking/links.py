"""Links into MLflow's UI."""

import json
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException

from worthit.tracking.history import RunSummary, children, latest_runs
from worthit.tracking.settings import VIEW, front_page, run_page
from worthit.tracking.store import Store

_CURVES = ("validation/loss", "train/loss")
# The legend has room for the first number of names. More lines than the second cannot be told apart.
_NAMED_CURVES, _MOST_CURVES = 6, 12
# The plot opens on the stretch in which every curve makes this share of its fall.
_FALL_SHOWN = 0.98

_SAVED_VIEW = "worthit"
# MLflow's own table shows no metric. These lead, where the runs have them, and the first of them sorts trials.
_LEADING = ("validation_loss", "train_loss", "rmse", "r2", "accuracy", "auc", "ndcg", "recall", "seconds")
_MOST_METRICS = 7


@dataclass(frozen=True)
class Links:
    """`link` opens curves or a run, and `table` all its trials, or else the runs of its flow side by side."""

    link: str
    table: str | None = None


def latest_links(store: Store, server_url: str, name: str | None = None) -> Links:
    """To the latest comparison; failing that, the latest run; failing that, the front page."""
    base = f"{server_url.rstrip('/')}/#"
    runs = latest_runs(store, 20, name, finished=True)
    for run in sorted(runs, key=lambda run: not run.flow.endswith("compare")):
        trials = children(store, run.experiment_id, run.run_id, "attributes.status = 'FINISHED'")
        if curves := _curves(store, run, trials):
            table = _table(store, run, f"tags.`mlflow.parentRunId` = '{run.run_id}'", trials)
            return Links(base + curves, table and base + table)
    if not runs:
        return Links(front_page(server_url))
    table = _table(store, runs[0], f"tags.`worthit.flow` = '{runs[0].flow}'", [])
    return Links(run_page(server_url, runs[0].experiment_id, runs[0].run_id), table and base + table)


def _curves(store: Store, run: RunSummary, trials: list[MlflowRun]) -> str | None:
    # One curve that blows up flattens all the others.
    trials = [trial for trial in trials if trial.data.tags.get("worthit.verdict") != "diverged"]
    curve = next((key for key in _CURVES if any(key in trial.data.metrics for trial in trials)), None)
    if curve is None:
        return None
    drawn = sorted(
        (one for one in trials if curve in one.data.metrics), key=lambda one: one.data.metrics[curve]
    )
    ids = [trial.info.run_id for trial in drawn[: _NAMED_CURVES if len(drawn) > _MOST_CURVES else None]]
    query: dict[str, object] = {
        "runs": ids,
        "metric": curve,
        "experiments": [run.experiment_id],
        "plot_metric_keys": [curve],
    }
    falls, ends = zip(*(_fall_and_end(store, run_id, curve) for run_id in ids), strict=True)
    if 0 < 2 * max(falls) < max(ends):
        query["plot_layout"] = {"xaxis": {"range": [0, 2 * max(falls)]}}
    encoded = {key: json.dumps(value, separators=(",", ":")) for key, value in query.items()}
    return f"/metric?{urlencode({**encoded, 'x_axis': 'step', **VIEW}, quote_via=quote)}"


def _fall_and_end(store: Store, run_id: str, curve: str) -> tuple[int, int]:
    """The steps at which a curve has nearly come down, and at which it ends."""
    points = sorted((point.step, point.value) for point in store.client.get_metric_history(run_id, curve))
    (_, first), (end, last) = points[0], points[-1]
    return next((step for step, y in points if first - y >= _FALL_SHOWN * (first - last) > 0), end), end


def _table(store: Store, run: RunSummary, condition: str, trials: list[MlflowRun]) -> str | None:
    """Saves a view in the experiment, since a link cannot name columns. None where the user may only read."""
    logged = {key for trial in trials for key in trial.data.metrics} or set(run.metrics)
    metrics = [key for key in _LEADING if key in logged] or sorted(logged)
    tags = ["worthit.verdict", "worthit.action"] if trials else ["worthit.outcome"]
    columns = [f"metrics.`{key}`" for key in metrics[:_MOST_METRICS]] + [f"tags.`{tag}`" for tag in tags]
    # MLflow sets the width of only those columns whose order is given.
    widths = {"attributes.`Run Name`": 290} | dict.fromkeys(columns, 125) | {columns[-1]: 500}
    view = {
        "searchFilter": condition,
        "selectedColumns": columns,
        "columnOrder": list(widths),
        "columnWidths": widths,
        **({"orderByKey": f"metrics.`{metrics[0]}`", "orderByAsc": True} if trials else {}),
    }
    try:
        store.client.set_experiment_tag(
            run.experiment_id, f"mlflow.sharedViewState.{_SAVED_VIEW}", json.dumps(view)
        )
    except MlflowException:
        return None
    return f"/experiments/{run.experiment_id}/runs?{urlencode({'viewStateShareKey': _SAVED_VIEW, **VIEW})}"
