"""The plots of a search."""

from collections.abc import Sequence

import numpy as np

from worthit.experiments import Metric, Search
from worthit.reporting import Axis, Chart, Curve, Report

_MOST_PLOTS = 6


def add_search_plots(report: Report, searches: Sequence[Search], metric: Metric) -> None:
    """For each range, the score of every trial against its value."""
    ranges = [(search, key) for search in searches for key in search.space]
    charts = {}
    for number, (search, key) in enumerate(ranges[:_MOST_PLOTS], 1):
        values = np.array([one.values[key] for one in search.tried.values()], float)
        losses = np.array([np.inf if one.loss is None else one.loss for one in search.tried.values()])
        if not (scored := np.isfinite(losses)).any():
            continue
        scores, best = metric.as_loss(losses), [losses.argmin()]
        curves = [
            Curve("best score", values[best], scores[best], style="dots"),
            Curve("ran to its end", values, scores, style="dots"),
            Curve("stopped or failed", values[~scored], np.zeros((~scored).sum()), style="crosses"),
        ]
        y = Axis(metric.title, log=bool(0 < 20 * scores[scored].min() < scores[scored].max()))
        title = f"{metric.title} by {key}" + f", of {search.template.name}" * (len(searches) > 1)
        charts[f"search-{number}-{key}"] = Chart(title, Axis(key, log=search.space[key].log), y, curves)
    if charts:
        report.add_figures(charts)
