from __future__ import annotations

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from worthit import advice, analysis, data, experiments, tables
from worthit.advice import Action, Advice
from worthit_plugins.actions.trials import no_gain, scores_figure

# The command also trains on all the rows, and must have time to do so.
_REFIT = 1.5
# A race with fewer finishers cannot show that nothing is better.
_ENOUGH_TRIED = 2


@dataclass(frozen=True)
class BetterModel(Action):
    """Try other kinds of model: for a table, all that `auto` races."""

    name: ClassVar[str] = "better-model"
    projects: ClassVar[tuple[str, ...]] = ("table", "ratings")
    order: ClassVar[float] = 50
    effort: ClassVar[float] = 8

    def prepare(self, project: advice.Project) -> None:
        for model in (trial[project.role] for trial in project.rivals()):
            if isinstance(model, tables.Portfolio):
                model.warm_up()

    def measure(self, project: advice.Project) -> Advice:
        if not (rivals := project.rivals()):
            return Advice(f"{project.trial.name} already tries every kind of model.", no_gain())
        started = time.time()
        ranking = project.search(rivals)
        best, gain = project.best_of(ranking)
        options, subject = project.options_of(best.trial), best.trial.name
        if blended := _members(best):
            options["budget"] = f"{math.ceil(_REFIT * (time.time() - started))}s"
            subject = (
                f"A blend led by {blended[0]}" if len(blended) > 1 else f"The race's winner, {blended[0]},"
            )
        evidence = f"{subject} takes {project.change(gain.value)}."
        tried = len(_weights(best)) or len(ranking.added)
        if gain.value < analysis.WORTHWHILE_GAIN and tried < (_ENOUGH_TRIED if blended else len(rivals)):
            raise advice.NotMeasuredError(
                f"The budget had time for only {data.counted(tried, 'other model')}."
            )
        if gain.value <= 0:
            evidence = f"No other model that was tried beats {project.trial.name}."
        plot = partial(scores_figure, "Other models", project, ranking)
        return Advice(evidence, gain, project.line(**options), plot=plot)


def _weights(entry: experiments.Entry) -> dict[experiments.Trial, float]:
    """The weight in the blend of each candidate that finished the race."""
    children = entry.result.children if entry.result else ()
    results = {trial: one for trial, one in children if isinstance(one, experiments.TrialResult)}
    return {
        trial: one.metrics["weight"] for trial, one in results.items() if "validation_loss" in one.metrics
    }


def _members(entry: experiments.Entry) -> list[str]:
    """The kinds of model in a blend, heaviest first."""
    weights = _weights(entry)
    return [
        " + ".join(trial[role].name for role in ("transform", "model") if trial[role])
        for trial in sorted(weights, key=lambda trial: -weights[trial])
        if weights[trial]
    ]
