"""What the actions that train something else have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from worthit import advice, experiments

if TYPE_CHECKING:
    from worthit.reporting import Figure

_MOST_BARS = 10


def no_gain() -> experiments.Gain:
    return experiments.Gain(0.0, 0.0, 0.0)


def scores_figure(title: str, project: advice.Project, ranking: experiments.Ranking) -> Figure:
    """Today's score, and those of the best trials."""
    metric, rows = project.learning.metric, project.rows
    scores = {f"today: {project.trial.name}": project.estimate.value}
    for entry in sorted(ranking.added, key=ranking.loss)[:_MOST_BARS]:
        if entry.result and entry.result.predictions is not None:
            scores[_label(entry.trial, project.trial)] = metric.score(
                rows.truth, entry.result.predictions, rows.weights
            )
    return advice.bars(title, f"held-out {metric.title}", scores)


def _label(trial: experiments.Trial, today: experiments.Trial) -> str:
    """Another setting of today's model is named by what differs."""
    changed = {key: value for key, value in trial.options.items() if today.options.get(key) != value}
    if not changed or not changed.keys().isdisjoint(dict(trial.parts)):
        return trial.name
    return ", ".join(
        f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in changed.items()
    )
