from __future__ import annotations

import importlib
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from worthit import InputError, advice, experiments, registry, training
from worthit.advice import Action, Advice
from worthit_plugins.actions.trials import no_gain, scores_figure
from worthit_plugins.searchers.parzen import Optuna

_MOST_TRIALS, _MOST_RANGES = 24, 4
# The options that matter most come first. A plugin can name its own, in a class attribute `ranges`.
_RANGES = {
    "leaves": "4..128",
    "num_leaves": "4..128",
    "max_leaf_nodes": "4..128",
    "min_leaf": "2..100",
    "min_child_samples": "2..100",
    "min_samples_leaf": "1..50",
    "depth": "3..8",
    "lr": "0.03..0.3",
    "learning_rate": "0.02..0.3",
    "column_share": "0.2..1.0",
    "max_depth": "3..16",
    "hidden": "16..256",
    "rank": "4..64",
    "l2": "0.03..1000.0",
    "reg": "1.0..1000.0",
    "alpha": "0.0001..1000.0",
    "C": "0.001..1000.0",
    "n_neighbors": "2..60",
    "damping": "1.0..100.0",
}
# These say what is learned, or for how long, so they stay as the user set them.
_KEPT = (
    "rounds",
    "epochs",
    "max_iter",
    "n_estimators",
    "patience",
    "budget",
    "class_weight",
    "loss",
    "quantile",
    "objective",
)


class _PastTheDefaults(Optuna):
    """The defaults are today's setup, or else a trial of their own."""

    starts_at_defaults: ClassVar[bool] = False


@dataclass(frozen=True)
class Tune(Action):
    """Search today's model's options, starting from their defaults."""

    name: ClassVar[str] = "tune"
    projects: ClassVar[tuple[str, ...]] = ("table", "ratings")
    order: ClassVar[float] = 60
    effort: ClassVar[float] = 4

    def prepare(self, project: advice.Project) -> None:
        importlib.import_module("optuna")

    def measure(self, project: advice.Project) -> Advice:
        if not (trials := _trials(project)):
            return Advice(
                f"{project.trial.name} has no option that is known to be worth a search.", no_gain()
            )
        # Poor settings are often slow ones, so they say little of how long the defaults take.
        project = project.affording(1 if len(trials) > 1 else 2, at_once=False)
        ranking = project.search(trials, _PastTheDefaults(trials=_MOST_TRIALS, random_trials=4))
        (best, gain), count = project.best_of(ranking), len(ranking.added)
        tried = f"The best of {count} other settings" if count > 1 else "The one other setting that had time"
        evidence = f"{tried} does no better than today's."
        if gain.value > 0:
            evidence = f"{tried} takes {project.change(gain.value)}."
        plot = partial(scores_figure, "Other settings", project, ranking)
        return Advice(
            evidence,
            gain,
            project.line(**project.options_of(best.trial)),
            numbers={"trials": count},
            plot=plot,
        )


def _trials(project: advice.Project) -> list[experiments.Trial]:
    """The defaults, where today's options differ from them, and then the ranges."""
    model, optimizer = project.trial[project.role], project.trial["optimizer"]
    name, (given,) = registry.parse_spec(advice.spec_of(model))
    kept = {option: value for option, value in given.items() if option in _KEPT}
    is_stepping = isinstance(optimizer, training.Rule) and project.role == "model"
    # The search is of the model's options. It should not be held back by a poor step size.
    others = {"optimizer": "auto"} if is_stepping else {}
    specs = [{project.role: registry.format_spec(name, kept), **others}]
    if is_stepping:
        specs.append({"optimizer": optimizer.name})
    ranges = {
        option: span
        for option, span in getattr(model, "ranges", _RANGES).items()
        if option in _options(model) and _variant(project, {project.role: f"{name}:{option}={span}"})
    }
    if ranges:
        searched = dict(list(ranges.items())[:_MOST_RANGES])
        specs.append({project.role: registry.format_spec(name, kept | searched), **others})
    trials = {trial.parts: trial for spec in specs if (trial := _variant(project, spec))}
    return [trial for parts, trial in trials.items() if parts != project.trial.parts]


def _options(model: Any) -> Any:
    return registry.options_of(model) if experiments.is_plugin(model) else model.build().get_params()


def _variant(project: advice.Project, specs: dict[str, str]) -> experiments.Trial | None:
    """None if the model refuses them, as when one of its options only shares a name with another model's."""
    try:
        return project.variant(**specs)
    except InputError:
        return None
