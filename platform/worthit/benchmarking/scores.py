"""From curves to the time that each took to a target loss, and from those times to one score an optimizer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median_high
from typing import Any, Literal

import numpy as np

from worthit.benchmarking.problem import Problem
from worthit.experiments import LoggedMetric, Outcome, Score, TrialResult, estimate, margin

Effort = Literal["seconds", "examples"]

# The target lies this share of the way back from the best loss to the baseline's.
TARGET_SHARE = 0.01
# The performance profile ends at this many times the fastest, where an optimizer earns nothing.
SLOWEST = 1000.0
_TIE = 0.001


@dataclass(frozen=True)
class Goal:
    """A problem's losses. All are None if no optimizer ran to its end on it."""

    name: str
    baseline_loss: float | None = None
    best_loss: float | None = None
    target_loss: float | None = None


@dataclass(frozen=True)
class Result:
    """One optimizer on one problem: medians over the seeds, in which a miss counts as infinite, and so is None.

    `low` and `high` are 90% intervals of the medians or, with under five seeds, the seeds' range.
    """

    problem: str
    optimizer: str
    status: Literal["reached", "missed", "diverged", "failed"]
    seconds_to_target: float | None
    examples_to_target: int | None
    low: dict[str, float | None]
    high: dict[str, float | None]
    seeds_reached: int
    best_loss: float | None
    off_clock_seconds: float | None
    tuned: dict[str, Any]
    # The share of its tuning trials that reached the target: the higher, the less its step size matters.
    tuning_reached: float | None
    error: str | None
    run_id: str = ""
    by_seed: Mapping[str, list[float]] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Standing:
    """`score` is the area under the performance profile: 1 if always the fastest, and 0 if it never arrives."""

    name: str
    score: float
    low: float | None
    high: float | None
    tied: bool
    problems_reached: int


def is_sound(outcome: Outcome) -> bool:
    return isinstance(outcome, TrialResult) and outcome.verdict != "diverged"


def best_loss_of(outcome: Outcome) -> float:
    return (
        outcome.metrics["best_loss"] if isinstance(outcome, TrialResult) and is_sound(outcome) else math.inf
    )


def goal_of(problem: Problem, outcomes: Sequence[Outcome], best: float | None = None) -> Goal:
    """The baseline is the loss of ignoring the features, or else the loss at the start."""
    sound = [one for one in outcomes if isinstance(one, TrialResult) and math.isfinite(best_loss_of(one))]
    if not sound:
        return Goal(problem.name, target_loss=problem.target_loss)
    best = min(map(best_loss_of, sound)) if best is None else best
    baseline = float(np.nanmedian([problem.losses_in(one.history)[0] for one in sound]))
    if (guessing := problem.guessing_loss) is not None and best < guessing < baseline:
        baseline = guessing
    target = (
        best + TARGET_SHARE * max(baseline - best, 0.0)
        if problem.target_loss is None
        else problem.target_loss
    )
    return Goal(problem.name, baseline, best, target)


def to_target(problem: Problem, outcome: Outcome, goal: Goal, effort: Effort) -> float:
    """Infinite for a run that raised, diverged or never arrived.

    Between two points of a curve of small steps, the gap to the best loss is taken to shrink geometrically.
    """
    if (
        not isinstance(outcome, TrialResult)
        or goal.target_loss is None
        or best_loss_of(outcome) > goal.target_loss
    ):
        return math.inf
    history = outcome.history
    losses, spent = problem.losses_in(history), getattr(history, effort)
    index = next(index for index, loss in enumerate(losses) if loss <= goal.target_loss)
    floor = min(goal.best_loss or 0.0, losses[index])
    if not (
        index and history.batch_size < history.rows and floor < losses[index] and losses[index - 1] < math.inf
    ):
        return float(spent[index])
    before, wanted, after = np.log(np.array([losses[index - 1], goal.target_loss, losses[index]]) - floor)
    return float(spent[index - 1] + (spent[index] - spent[index - 1]) * (before - wanted) / (before - after))


def median_with_interval(values: Sequence[float]) -> tuple[float | None, ...]:
    """The median, and the nearest order statistics that hold it with a chance of 90%. None stands for infinity."""
    ordered, count, outside = sorted(values), len(values), 0
    while sum(math.comb(count, below) for below in range(outside + 2)) / 2**count <= 0.05:
        outside += 1
    found = median_high(ordered), ordered[outside], ordered[-1 - outside]
    return tuple(value if value < math.inf else None for value in found)


def ratios(results: Sequence[Result], effort: Effort) -> dict[str, np.ndarray]:
    """For each optimizer, its effort as a multiple of the least, with a row a problem and a column a seed."""
    names = list(dict.fromkeys(result.optimizer for result in results))
    efforts = np.array([[one.by_seed[effort] for one in results if one.optimizer == name] for name in names])
    # A run that starts at the target takes no time at all.
    efforts = np.maximum(efforts, 1e-9)
    with np.errstate(invalid="ignore"):
        return dict(
            zip(names, np.where(efforts < math.inf, efforts / efforts.min(axis=0), math.inf), strict=True)
        )


def standings(results: Sequence[Result], effort: Effort = "seconds") -> list[Standing]:
    """Best first. An optimizer is tied with the best if their difference, paired by seed, could be chance."""
    scores = {}
    for name, multiples in ratios(results, effort).items():
        areas = np.maximum(1 - np.log(multiples) / math.log(SLOWEST), 0).mean(axis=0)
        scores[name] = Score.mean([Score.plain(float(area)) for area in areas])
    reached = {
        name: sum(one.status == "reached" for one in results if one.optimizer == name) for name in scores
    }
    troubles = {
        name: sum(one.error is not None for one in results if one.optimizer == name) for name in scores
    }
    order = sorted(scores, key=lambda name: (-scores[name].value, -reached[name], troubles[name]))
    metric, best, found = LoggedMetric("score", True, (0, 1)), scores[order[0]], []
    for name in order:
        score, interval = scores[name], estimate(metric, scores[name], None)
        tied = score.value > 0 and best.value - score.value <= max(margin(best - score, None) or 0.0, _TIE)
        found.append(Standing(name, score.value, interval.low, interval.high, tied, reached[name]))
    return found
