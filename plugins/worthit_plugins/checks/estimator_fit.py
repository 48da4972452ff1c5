"""The verdict on a model that trains itself: a learner, or an outside estimator."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from worthit import Finding, analysis, external, tables
from worthit.reporting import rounded
from worthit_plugins.checks.specs import spec_with
from worthit_plugins.checks.wording import percent

_STILL_FALLING = 0.005


@dataclass(frozen=True)
class EstimatorFit:
    """Whether a learner or an outside estimator learnt anything, and whether its limit on rounds cut it short."""

    name: ClassVar[str] = "estimator-fit"
    reads: ClassVar[str] = "trial"

    def check(self, trial: analysis.TrialEvidence) -> Iterator[Finding]:
        if isinstance(trial.model, external.ExternalModel):
            yield _verdict(trial, trial.model)
        elif isinstance(trial.model, tables.TableLearner):
            yield _learner_verdict(trial, trial.model)


def _learner_verdict(trial: analysis.TrialEvidence, model: tables.TableLearner) -> Finding:
    history = trial.history
    losses, best = history.validation_loss or history.train_loss, tables.best_round(history)
    side = "validation" if history.validation_loss else "training"
    numbers: dict[str, float | str] = {"start": losses[0], "end": losses[history.kept], "rounds": best}
    course = f"the {side} loss went from {rounded(losses[0])} to {rounded(losses[history.kept])}"
    if history.stopped == "diverged":
        return Finding(
            "diverged", f"Diverged: the loss overflowed in round {history.epochs:,}.", "Lower its lr."
        )
    if history.stopped == "early":
        message = f"Converged: {course}. The best round was {best:,} of {history.epochs:,}."
        return Finding("converged", message, "", numbers)
    share = _recent_gain(history.examples, losses)
    if history.stopped != "epochs" or not model.stops_early or share <= _STILL_FALLING:
        return Finding("converged", f"Converged: {course}.", "", numbers)
    fall = f"{course}, and the last quarter of the rounds took {percent(share)} off"
    if history.epochs < history.planned_epochs:
        message = f"Still improving when its time was up, in round {history.epochs:,}: {fall}."
        return Finding("improving", message, "Give it a larger --budget.", numbers)
    more = spec_with(model, rounds=3 * history.epochs)
    message = f"Still improving at its limit of {history.epochs:,} rounds: {fall}."
    return Finding("improving", message, f"Try --model {more}", numbers | {"try": more})


def _recent_gain(examples: list[int], losses: list[float]) -> float:
    """The share of the loss that the last quarter of the rounds took off."""
    before = losses[max(index for index, seen in enumerate(examples) if seen <= 0.75 * examples[-1])]
    return (before - losses[-1]) / abs(before) if before else 0.0


def _verdict(trial: analysis.TrialEvidence, model: external.ExternalModel) -> Finding:
    history, budget = trial.history, model.budget
    guessing, final = history.train_loss[0], history.train_loss[-1]
    numbers = {"start": guessing, "end": final}
    compared = f"the training loss is {rounded(final)}, against {rounded(guessing)} for ignoring the features"
    if not math.isfinite(final) or (budget and final > 1.01 * guessing):
        return Finding("diverged", f"Diverged: {compared}.", "Divide its learning rate by 10.", numbers)
    if final > 0.999 * guessing:
        action = "Try a weaker penalty, or another estimator."
        return Finding("stalled", f"Stalled: {compared}.", action, numbers)
    if history.stopped == "early":
        message = f"Converged: rows set aside stopped gaining after round {history.epochs:,}, so it was stopped there."
        return Finding("converged", message, "", numbers)
    if budget is None or history.stopped != "epochs":
        return Finding("converged", f"Converged: {model.name} ended by its own criterion.", "", numbers)

    option, limit = budget
    more = spec_with(model, **{option: 3 * limit})
    cut_short = f"Still improving: it stopped at its limit, {option}={limit}"
    if len(history.examples) > 2:
        side = "validation" if history.validation_loss else "training"
        losses = history.validation_loss or history.train_loss
        share = _recent_gain(history.examples, losses)
        # The training loss of boosting falls for ever, so alone it counts only beside the loss at the start.
        if share * (1 if history.validation_loss else final / guessing) <= _STILL_FALLING:
            message = f"Converged: the last quarter of the rounds hardly lowered the {side} loss."
            return Finding("converged", message, "", numbers)
        cut_short += f", and the last quarter of the rounds took {percent(share)} of the {side} loss off"
    return Finding("improving", f"{cut_short}.", f"Try --model {more}", numbers | {"try": more})
