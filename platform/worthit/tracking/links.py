"""Links into MLflow's UI."""

import json
from urllib.parse import quote, urlencode

from worthit.tracking.history import children, latest_runs
from worthit.tracking.settings import VIEW, front_page
from worthit.tracking.store import Store

_CURVES = ("validation/loss", "train/loss")
# More lines than this cannot be told apart, and the page loads each by a request of its own.
_MOST_CURVES = 12


def latest_link(store: Store, server_url: str, name: str | None = None) -> str:
    """The curves of the latest comparison's best trials; failing that, the latest run; failing that, the front page."""
    base = f"{server_url.rstrip('/')}/#"
    runs = latest_runs(store, 20, name, finished=True)
    for run in sorted(runs, key=lambda run: run.flow != "compare"):
        trials = [
            trial
            for trial in children(store, run.experiment_id, run.run_id)
            if trial.info.status == "FINISHED"
        ]
        for curve in _CURVES:
            drawn = [trial for trial in trials if curve in trial.data.metrics]
            # One curve that blows up flattens all the others.
            drawn = [trial for trial in drawn if trial.data.tags.get("worthit.verdict") != "diverged"]
            drawn.sort(key=lambda trial: trial.data.metrics[curve])
            if drawn:
                ids = [trial.info.run_id for trial in drawn[:_MOST_CURVES]]
                query = {
                    "runs": ids,
                    "metric": curve,
                    "experiments": [run.experiment_id],
                    "plot_metric_keys": [curve],
                }
                encoded = {key: json.dumps(value, separators=(",", ":")) for key, value in query.items()}
                return f"{base}/metric?{urlencode({**encoded, 'x_axis': 'step', **VIEW}, quote_via=quote)}"
    if not runs:
        return front_page(server_url)
    return f"{base}/experiments/{runs[0].experiment_id}/runs/{runs[0].run_id}?{urlencode(VIEW)}"
