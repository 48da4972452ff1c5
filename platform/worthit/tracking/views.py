"""Saved views of an experiment. A link alone cannot name the columns of a table, or a chart's colours and scales."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlencode

from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException

from worthit.reporting import COLOURS
from worthit.tracking.settings import VIEW
from worthit.tracking.store import Store

_COLOUR_TAG = "mlflow.runColor"
_VIEW_TAG, _OURS = "mlflow.sharedViewState.", "worthit-"
# MLflow's own table shows no metric. These lead, where the runs have them.
_LEADING = ("validation_loss", "train_loss", "rmse", "r2", "accuracy", "auc", "ndcg", "recall", "seconds")
_MOST_METRICS = 7


def chart(store: Store, runs: Sequence[MlflowRun], curve: str, log_x: bool, log_y: bool) -> str | None:
    """One large chart of the runs, each in a colour of its own. None where the user may only read."""
    ids = ", ".join(f"'{run.info.run_id}'" for run in runs)
    card = {
        "type": "LINE",
        "uuid": "curves",
        "metricSectionId": "overlay",
        "metricKey": curve,
        "xAxisKey": "step",
        "xAxisScaleType": "log" if log_x else "linear",
        "scaleType": "log" if log_y else "linear",
        "lineSmoothness": 0,
        "runsCountToCompare": len(runs),
    }
    section = {"uuid": "overlay", "name": "Curves", "display": True, "isReordered": True}
    view = {
        "searchFilter": f"attributes.run_id IN ({ids})",
        # Sorted by their start, trials would be folded away under their parent.
        "orderByKey": f"metrics.`{curve}`",
        "orderByAsc": True,
        "chartsSearchFilter": f"^{re.escape(curve)}$",
        "runListHidden": True,
        "compareRunCharts": [card],
        "compareRunSections": [section | {"columns": 1, "cardHeight": 420}],
        "isAccordionReordered": True,
    }
    try:
        _colour(store, runs)
    except MlflowException:
        return None
    return _saved(store, runs[0].info.experiment_id, view, compareRunsMode="CHART")


def table(
    store: Store,
    runs: Sequence[MlflowRun],
    condition: str,
    tags: Sequence[str],
    order: tuple[str, bool] | None,
) -> str | None:
    """The runs that meet the condition, with the metrics that these have. `order` is a metric, and whether it rises."""
    logged = {key for run in runs for key in run.data.metrics}
    metrics = [key for key in _LEADING if key in logged] or sorted(logged)
    metrics = list(dict.fromkeys([order[0], *metrics])) if order else metrics
    columns = [f"metrics.`{key}`" for key in metrics[:_MOST_METRICS]] + [f"tags.`{tag}`" for tag in tags]
    # MLflow sets the width of only those columns whose order is given.
    widths = {"attributes.`Run Name`": 290} | dict.fromkeys(columns, 125) | {columns[-1]: 500}
    view = {
        "searchFilter": condition,
        "selectedColumns": columns,
        "columnOrder": list(widths),
        "columnWidths": widths,
        **({"orderByKey": columns[0], "orderByAsc": order[1]} if order else {}),
    }
    return _saved(store, runs[0].info.experiment_id, view)


def _colour(store: Store, runs: Sequence[MlflowRun]) -> None:
    """A run keeps its colour unless an earlier one has it, so that older charts change as little as they can."""
    owners = {run.data.tags.get(_COLOUR_TAG): run.info.run_id for run in reversed(runs)}
    free = [colour for colour in COLOURS if colour not in owners]
    for run in runs:
        colour = run.data.tags.get(_COLOUR_TAG)
        if colour is None or owners[colour] != run.info.run_id:
            store.client.set_tag(run.info.run_id, _COLOUR_TAG, free.pop(0))


def forget(store: Store, experiment_id: str, run_ids: Collection[str]) -> None:
    """Deletes the views that name any of these runs."""
    for key, text in store.client.get_experiment(experiment_id).tags.items():
        if key.startswith(_VIEW_TAG + _OURS) and not set(re.findall(r"'(\w+)'", text)).isdisjoint(run_ids):
            store.client.delete_experiment_tag(experiment_id, key)


def _saved(store: Store, experiment_id: str, view: Mapping[str, object], **query: str) -> str | None:
    """A view is named by its content, so a link to it never comes to show another."""
    text = json.dumps(view, separators=(",", ":"))
    key = _OURS + hashlib.sha256(text.encode()).hexdigest()[:12]
    try:
        store.tag_experiment(experiment_id, _VIEW_TAG + key, text)
    except MlflowException:
        return None
    return f"/#/experiments/{experiment_id}/runs?{urlencode({'viewStateShareKey': key, **query, **VIEW})}"
