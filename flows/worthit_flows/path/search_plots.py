"""The plots of a search."""

from collections.abc import Sequence

import numpy as np

from worthit.experiments import Metric, Search
from worthit.reporting import COLOURS, Report, add_legend, new_figure, plain

_MOST_PLOTS = 6


def add_search_plots(report: Report, searches: Sequence[Search], metric: Metric) -> None:
    """For each range, the score of every trial against its value."""
    ranges = [(search, key) for search in searches for key in search.space]
    for number, (search, key) in enumerate(ranges[:_MOST_PLOTS], 1):
        values = np.array([one.values[key] for one in search.tried.values()], float)
        losses = np.array([np.inf if one.loss is None else one.loss for one in search.tried.values()])
        if not (scored := np.isfinite(losses)).any():
            continue
        figure, axes = new_figure(f"{metric.title} by {key}", key, metric.title)
        scores, best = metric.as_loss(losses), losses.argmin()
        axes.scatter(values[scored], scores[scored], 18, COLOURS[0], label="ran to its end")
        axes.scatter(values[best], scores[best], 130, COLOURS[1], marker="*", label="best score")
        if not scored.all():
            heights, label = np.full((~scored).sum(), 0.98), "stopped or failed"
            along_the_top = axes.get_xaxis_transform()
            axes.plot(values[~scored], heights, "|", color="#8a9096", transform=along_the_top, label=label)
        if scores[scored].min() > 0 and scores[scored].max() > 20 * scores[scored].min():
            axes.set_yscale("log")
        axes.set_xscale("log" if search.space[key].log else "linear")
        axes.minorticks_off()
        add_legend(axes)
        report.add_figure(f"search-{number}-{key}", figure, plain(search.template.name, 200))
