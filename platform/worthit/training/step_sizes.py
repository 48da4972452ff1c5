"""Step sizes and numbers of epochs for runs that were given none."""

import math

from worthit.training.aliases import Vector
from worthit.training.extended_rule import ExtendedRule
from worthit.training.history import History
from worthit.training.linear.model import LinearModel
from worthit.training.objective import Objective, values_per_row
from worthit.training.optimizer import Rule
from worthit.training.run import RunState
from worthit.training.steps import Schedule

# Descent has settled by about this many examples, however few distinct rows they are.
_ENOUGH_EXAMPLES = 4_000_000
# Bounds on a default run, each of a few seconds: multiplications in a compiled loop, and steps taken from Python.
_MOST_WORK = 4e9
_MOST_PLAIN_STEPS = 20_000
_MOST_STREAMED_PASSES = 20


def choose_rate(run: RunState, rule: Rule, parameters: Vector) -> None:
    """Sets the history's `lr`, `default_lr` and `schedule`."""
    history, full_batch = run.history, rule.batch_size == "all"
    history.default_lr = rule.default_lr
    # Beside a given step size, the measured one serves only as advice.
    if is_damped(rule) or (run.curves and rule.default_lr is None):
        history.default_lr = run.objective.safe_rate(parameters, history.batch_size)
    if history.default_lr and rule.default_lr is None and isinstance(rule, ExtendedRule) and rule.row_slots:
        # A step that corrects a remembered gradient cannot be damped, so it must suit the steepest row.
        history.default_lr = min(history.default_lr, history.batch_size * _steepest_row_rate(run.objective))
    if rule.c1 is not None and rule.c2 is not None:
        history.lr, history.schedule = rule.c1 / rule.c2, "inverse"
        return
    history.lr = rule.lr or history.default_lr
    if rule.schedule != "auto":
        history.schedule = rule.schedule
    else:
        settles_by_itself = full_batch and rule.default_lr is None
        history.schedule = "constant" if rule.lr or settles_by_itself else "linear"


def schedule_of(history: History, rule: Rule) -> Schedule:
    assert history.lr is not None
    steps = history.planned_epochs * math.ceil(history.rows / history.batch_size)
    warmup = rule.composed("warmup")
    warmup = float(round(warmup * steps if warmup < 1 else warmup))
    fall = 1 / max(steps - warmup, 1) if history.schedule in ("linear", "cosine") else 0.0
    plain = float(history.lr), fall, 1 / rule.c2 if rule.c2 else 0.0
    return (
        (*plain, warmup, float(history.schedule == "cosine"))
        if warmup or history.schedule == "cosine"
        else plain
    )


def _steepest_row_rate(objective: Objective) -> float:
    if not isinstance(objective.model, LinearModel):
        return math.inf
    from worthit.training.linear.second_order import longest_row

    return 0.5 / (objective.model.max_curvature * longest_row(objective.sample))


def is_damped(rule: Rule) -> bool:
    return rule.lr is None and rule.c1 is None and rule.default_lr is None


def default_epochs(objective: Objective, parameters: int, batch_size: int, compiled: bool) -> int:
    """For a rule that takes steps on batches."""
    rows = objective.n_rows
    if compiled:
        affordable = _MOST_WORK / _work_of_pass(objective, parameters)
        epochs = max(5.0, min(_ENOUGH_EXAMPLES * max(1, batch_size / 32) / rows, affordable, 500))
    else:
        steps = min(_MOST_PLAIN_STEPS, _MOST_WORK / 20 / parameters)
        epochs = min(steps * batch_size / rows, 200)
    return math.ceil(epochs if objective.source.in_memory else min(epochs, _ENOUGH_EXAMPLES / rows, 5))


def default_steps(objective: Objective, parameters: int, limit: int) -> int:
    """For a solver, or a rule on full batches."""
    if not objective.source.in_memory:
        return min(
            limit, max(_MOST_STREAMED_PASSES, int(_MOST_WORK / 10 / _work_of_pass(objective, parameters)))
        )
    return min(limit, max(200, int(5 * _MOST_WORK / _work_of_pass(objective, parameters))))


def _work_of_pass(objective: Objective, parameters: int) -> float:
    uses_of_a_value = max(parameters / (objective.source.n_features + 1), 1.0)
    # A sparse value is fetched from afar, where dense ones share vector lanes.
    values = values_per_row(objective.sample) * (10 if objective.sample.is_sparse else 1)
    return objective.n_rows * values * min(uses_of_a_value, 100.0)
