"""Notices a model that has learnt its training rows rather than the task."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from worthit import Finding, analysis, experiments, external, tables
from worthit.reporting import rounded
from worthit_plugins.checks.specs import spec_with
from worthit_plugins.checks.wording import percent

_RISE = 0.02
_GAP = 0.5


@dataclass(frozen=True)
class Overfitting:
    """The validation loss turned upwards while the training loss fell, or ended at twice the training loss."""

    name: ClassVar[str] = "overfitting"
    reads: ClassVar[str] = "trial"

    def check(self, trial: analysis.TrialEvidence) -> Iterator[Finding]:
        history = trial.history
        if not history.validation_loss or len(history.validation_loss) != len(history.train_loss):
            return
        if isinstance(trial.model, tables.TableLearner) and trial.model.stops_early:
            # It stopped where held-out rows gained most. Trees then still fit their own rows far better.
            return
        end = history.kept % len(history.train_loss) + 1
        train, validation = history.train_loss[:end], history.validation_loss[:end]
        if not (all(map(math.isfinite, [*train, *validation])) and train[-1] < train[0]):
            return
        if min(*train, *validation) < 0:
            # A share of a loss that can be negative means nothing.
            return
        best = min(range(end), key=validation.__getitem__)
        numbers = {"train_loss": train[-1], "validation_loss": validation[-1]}
        # The last two points must agree, so that one noisy point is not taken for a turn.
        risen = min(validation[max(best + 1, end - 2) :], default=0.0) - validation[best]
        if risen > max(_RISE * validation[best], 0.002 * validation[0]) and train[-1] < train[best]:
            yield Finding(
                "overfitting",
                f"Overfitting: the validation loss rose from its best, {rounded(validation[best])}, to "
                f"{rounded(validation[-1])} while the training loss kept falling.",
                _action(trial, best),
                numbers
                | {"best_validation_loss": validation[best], "best_at_examples": history.examples[best]},
            )
        elif not trial.validates_later and (
            validation[-1] - train[-1] > max(_GAP * validation[-1], 0.05 * validation[0])
        ):
            yield Finding(
                "overfitting",
                f"Overfitting: the training loss, {rounded(train[-1])}, is "
                f"{percent(1 - train[-1] / validation[-1])} below the validation loss, {rounded(validation[-1])}.",
                _action(trial, 0),
                numbers,
            )


def _action(trial: analysis.TrialEvidence, best: int) -> str:
    """`best` is the point at which to stop, or 0 if stopping earlier is no cure."""
    model, history = trial.model, trial.history
    options = {} if model is None else experiments.options_of(model)
    remedies = []
    if isinstance(model, external.ExternalModel):
        if best and (budget := model.budget):
            remedies.append(
                f"--model {spec_with(model, **{budget[0]: history.examples[best] // history.rows})}"
            )
    elif isinstance(options.get("l2"), int | float) and not isinstance(model, experiments.Experiment):
        strength = options["l2"] or 0.1
        remedies.append(f"--model {spec_with(model, l2=[float(f'{strength * k:.3g}') for k in (3, 10, 30)])}")
    if best and getattr(trial.optimizer, "patience", 0) is None:
        remedies.append(f"--optimizer {spec_with(trial.optimizer, patience=3)}")
    tries = f"Try {' or '.join(remedies)}" if remedies else "Try a stronger penalty or a smaller model"
    return f"{tries}; a learning curve tells whether more data would close the gap."
