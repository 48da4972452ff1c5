"""What to change after a run that did not converge, as options that can be pasted."""

import math
from dataclasses import dataclass, field

from worthit import analysis, registry
from worthit.training import History, LinearModel, Rule, Solver
from worthit_plugins.checks.specs import spec_with

_MORE_EPOCHS = 4
# What a linear model usually needs at a good step size, and the most that advice asks for unbidden.
_ENOUGH_STEPS = 2000
_ENOUGH_EXAMPLES = 300_000
_AFFORDABLE_EXAMPLES = 100_000_000


@dataclass(frozen=True)
class NextTry:
    """`evidence` holds the same for programs: `try` is an optimizer's SPEC, and `try_epochs` a number."""

    sentence: str
    evidence: dict[str, float | str] = field(default_factory=dict)


def next_try(trial: "analysis.TrialEvidence", verdict: str) -> NextTry:
    history, optimizer = trial.history, trial.optimizer
    if optimizer is not None and history.optimizer and not isinstance(optimizer, Rule | Solver):
        # `auto` stands for the optimizer that it chose.
        optimizer = registry.create("optimizer", history.optimizer)
    is_linear = isinstance(trial.model, LinearModel)
    epochs = _MORE_EPOCHS * (history.planned_epochs or history.epochs)

    if verdict == "improving" and _is_past_its_best(history):
        return NextTry("Training longer would not help: the validation loss is already rising.")
    if isinstance(optimizer, Rule) and history.lr is not None:
        enough = _enough_epochs(history) if is_linear else history.planned_epochs
        suited = _suited_rate(optimizer, history, enough) or history.lr
        if is_linear and 10 * (trial.n_features or 0) > history.rows and optimizer.default_lr is None:
            suited = history.default_lr or history.lr
            enough = max(enough, _epochs_when_wide(history, suited, trial.model.l2))
        if verdict in ("diverged", "noisy"):
            return _with_rate(optimizer, history, min(suited, history.lr / 3), enough)
        if history.lr < suited / 2:
            return _with_rate(optimizer, history, suited, enough)
        if verdict == "stalled" and not is_linear:
            return _with_rate(optimizer, history, 3 * history.lr, enough)
        epochs = max(epochs, enough)
    if verdict == "improving":
        if not epochs or not isinstance(optimizer, Rule | Solver):
            return NextTry(f"Train {_MORE_EPOCHS} times as long.")
        shortcut = ", or --optimizer auto, which goes straight to the optimum"
        shortcut *= is_linear and isinstance(optimizer, Rule)
        return NextTry(f"Try --epochs {epochs}{shortcut}", {"try_epochs": epochs})
    if isinstance(optimizer, Rule | Solver):
        rival = "newton" if is_linear else "adam" if optimizer.name == "lbfgs" else "lbfgs"
        return NextTry(
            f"The step size is not what holds it back. Try --optimizer {rival} --epochs 200",
            {"try": rival, "try_epochs": 200},
        )
    if verdict == "stalled":
        return NextTry("Try a step size 10 times larger, a weaker penalty, or other features.")
    return NextTry("Try a step size 10 times smaller, or a stronger penalty.")


def _is_past_its_best(history: History) -> bool:
    losses = history.validation_loss
    return bool(losses) and min(losses[-2:]) > 1.02 * min(losses)


def _enough_epochs(history: History) -> int:
    examples = min(max(_ENOUGH_STEPS * history.batch_size, _ENOUGH_EXAMPLES), _AFFORDABLE_EXAMPLES)
    return max(history.planned_epochs, min(math.ceil(examples / history.rows), _ENOUGH_STEPS))


def _epochs_when_wide(history: History, rate: float, l2: float) -> int:
    """Only the penalty, λ / rows, curves the objective along rare features, so the steps must add up to rows / λ."""
    epochs = history.batch_size / (rate * max(l2, 1.0))
    return math.ceil(min(epochs, _AFFORDABLE_EXAMPLES / history.rows))


def _is_noiseless(rule: Rule, history: History) -> bool:
    return history.batch_size >= history.rows and rule.default_lr is None


def _suited_rate(rule: Rule, history: History, epochs: int) -> float | None:
    """A measured default is the largest step that is safe. A long run needs less of it, and then settles lower."""
    if history.default_lr is None or rule.default_lr is not None or _is_noiseless(rule, history):
        return history.default_lr
    steps = epochs * history.rows / history.batch_size
    return history.default_lr * min(1.0, math.sqrt(10_000 / max(steps, 1)))


def _with_rate(rule: Rule, history: History, rate: float, epochs: int) -> NextTry:
    schedule = None if _is_noiseless(rule, history) else "linear"
    spec = spec_with(rule, lr=float(f"{rate:.2g}"), schedule=schedule, c1=None, c2=None)
    if epochs <= history.planned_epochs:
        return NextTry(f"Try --optimizer {spec}", {"try": spec})
    return NextTry(f"Try --optimizer {spec} --epochs {epochs}", {"try": spec, "try_epochs": epochs})
