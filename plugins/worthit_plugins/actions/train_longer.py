from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from worthit import advice, experiments, registry, tables
from worthit.advice import Action, Advice
from worthit_plugins.actions.trials import no_gain, scores_figure

_GROWTH, _MOST_STEPS = 4, 5
# It goes on while a step takes this share off the loss.
_STILL_GAINING = 0.005


@dataclass(frozen=True)
class TrainLonger(Action):
    """Go on training until the held-out loss stops improving."""

    name: ClassVar[str] = "train-longer"
    projects: ClassVar[tuple[str, ...]] = ("table", "ratings")
    order: ClassVar[float] = 25
    effort: ClassVar[float] = 4

    def measure(self, project: advice.Project) -> Advice:
        history, model = project.result.history, project.trial[project.role]
        if isinstance(model, tables.Portfolio):
            return Advice(f"{model.name} trains each of its members until that stops gaining.", no_gain())
        option, length = _limit(project)
        if not length or history.stopped in ("converged", "early"):
            return Advice("Training already ends by itself, when it stops gaining.", no_gain())
        project = project.affording(2.5, at_once=False)
        ranking, lengths = experiments.Ranking(project.metric, project.rows), dict[experiments.Entry, int]()
        longer, last = length, 0.0
        for _ in range(_MOST_STEPS):
            # A model that stops by itself needs no limit.
            longer = max(_GROWTH * longer, tables.TableLearner.rounds * (option == "rounds"))
            trial, epochs = _with_limit(project, option, longer)
            try:
                [entry] = project.search([trial], **epochs).added
            except advice.NotMeasuredError:
                if not lengths:
                    raise
                break
            assert entry.result
            assert entry.result.predictions is not None
            lengths[ranking.add(trial, [entry.result])] = longer
            gain, seconds = project.gain(entry.result.predictions).value, entry.result.elapsed
            is_done = gain - last < _STILL_GAINING * (1 - last) or entry.result.history.stopped != "epochs"
            if is_done or 0.8 * _GROWTH * seconds > project.seconds_left:
                break
            last = gain
        best, found = project.best_of(ranking)
        options = project.options_of(best.trial) | _with_limit(project, option, lengths[best])[1]
        raised = f"Raising {option} from {length:,} to {lengths[best]:,}"
        evidence = (
            f"{raised} takes {project.change(found.value)}."
            if found.value > 0
            else f"{raised} does not help."
        )
        plot = partial(scores_figure, "Longer training", project, ranking)
        return Advice(evidence, found, project.line(**options), numbers={option: lengths[best]}, plot=plot)


def _limit(project: advice.Project) -> tuple[str, int]:
    """The option that limits today's training, and its value. That is 0 if nothing does."""
    model, history = project.trial[project.role], project.result.history
    if not experiments.is_plugin(model):
        return model.budget or ("", 0)
    if isinstance(model, tables.TableLearner):
        return "rounds", model.rounds * model.stops_early
    has_epochs = project.role == "model" or hasattr(model, "epochs")
    return "epochs", (getattr(model, "epochs", 0) or history.planned_epochs or history.epochs) * has_epochs


def _with_limit(
    project: advice.Project, option: str, length: int
) -> tuple[experiments.Trial, dict[str, Any]]:
    """The trial, and the epochs where those are the task's option and not the model's."""
    trial, label = project.trial, f"{option}={length}"
    if project.role == "model" and trial["optimizer"]:
        return replace(trial, name=label), {"epochs": length}
    name, (given,) = registry.parse_spec(advice.spec_of(trial[project.role]))
    longer = project.variant(**{project.role: registry.format_spec(name, given | {option: length})})
    return replace(longer, name=label), {}
