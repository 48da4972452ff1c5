"""What the actions that train something else have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from worthit import advice, experiments

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 10


def no_gain() -> experiments.Gain:
    return experiments.Gain(0.0, 0.0, 0.0)


def scores_figure(title: str, project: advice.Project, ranking: experiments.Ranking) -> Figure:
    """Today's score, and those of the best trials."""
    metric, rows = project.learning.metric, project.rows
    scores = {f"today: {project.trial.name}": project.estimate.value}
    for entry in sorted(ranking.added, key=ranking.loss)[:_MOST_BARS]:
        if entry.result and entry.result.predictions is not None:
            scores[entry.trial.name] = metric.score(rows.truth, entry.result.predictions, rows.weights)
    return advice.bars(title, f"held-out {metric.title}", scores)
