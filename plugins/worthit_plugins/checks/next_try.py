"""What to change after a run that did not converge, as options that can be pasted."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from worthit import analysis, registry
from worthit.training import History, LinearModel, Rule, Solver
from worthit_plugins.checks.specs import spec_with

if TYPE_CHECKING:
    from worthit_plugins.checks.descent_reading import Reading

_MORE_EPOCHS = 4


@dataclass(frozen=True)
class Advice:
    """`evidence` holds the same for programs: `try` is an optimizer's SPEC, and `try_epochs` a number."""

    sentence: str
    evidence: dict[str, float | str] = field(default_factory=dict)


def next_try(trial: analysis.TrialEvidence, reading: Reading) -> Advice:
    history, verdict = trial.history, reading.verdict
    # For `auto` this is the optimizer that it chose.
    is_known = trial.optimizer is None or isinstance(trial.optimizer, Rule | Solver) or not history.optimizer
    optimizer = trial.optimizer if is_known else registry.create("optimizer", history.optimizer)
    epochs = _MORE_EPOCHS * (history.planned_epochs or history.epochs)
    is_linear = isinstance(trial.model, LinearModel)

    if isinstance(optimizer, Rule) and history.lr is not None:
        suited = _suited_rate(history)
        if verdict in ("diverged", "noisy"):
            return _with_rate(optimizer, history, min(suited, history.lr / 3))
        if history.lr < suited / 2:
            return _with_rate(optimizer, history, suited)
        if verdict == "stalled" and not is_linear:
            return _with_rate(optimizer, history, 3 * history.lr)
    if verdict == "improving":
        if not epochs:
            return Advice(f"Train {_MORE_EPOCHS} times as long.")
        shortcut = ", or --optimizer auto, which goes straight to the optimum" * (
            is_linear and isinstance(optimizer, Rule)
        )
        return Advice(f"Try --epochs {epochs}{shortcut}.", {"try_epochs": epochs})
    if isinstance(optimizer, Rule | Solver):
        rival = "newton" if is_linear else "adam" if optimizer.name == "lbfgs" else "lbfgs"
        steps = max(epochs, 100)
        return Advice(
            f"The step size is not what holds it back. Try --optimizer {rival} --epochs {steps}",
            {"try": rival, "try_epochs": steps},
        )
    if verdict == "stalled":
        return Advice("Try a step size 10 times larger, a weaker penalty, or other features.")
    return Advice("Try a step size 10 times smaller, or a stronger penalty.")


def _suited_rate(history: History) -> float:
    """The default step size is the largest that is safe. A long run needs less of it, and then settles lower."""
    assert history.lr is not None
    if history.default_lr is None:
        return history.lr
    if history.batch_size >= history.rows:
        return history.default_lr
    steps = history.planned_epochs * history.rows / history.batch_size
    return history.default_lr * min(1.0, math.sqrt(10_000 / max(steps, 1)))


def _with_rate(rule: Rule, history: History, rate: float) -> Advice:
    # Steps on all the data have no noise for a falling step size to quieten.
    settles = history.batch_size >= history.rows and rule.default_lr is None
    spec = spec_with(rule, lr=float(f"{rate:.2g}"), schedule=None if settles else "linear", c1=None, c2=None)
    return Advice(f"Try --optimizer {spec}", {"try": spec})
