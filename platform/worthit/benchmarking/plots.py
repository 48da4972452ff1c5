"""A benchmark's plots. An optimizer has one colour in all of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worthit.benchmarking.scores import SLOWEST, Effort, Goal, Result, best_loss_of, ratios
from worthit.benchmarking.study import Pairing, Study
from worthit.experiments import TrialResult
from worthit.reporting import Axis, Chart, Curve, Report

_MOST_PROBLEMS = 12
_LEFT = "share of the fall left"
# The share of the fall that is left is drawn from here to there.
_LEAST, _MOST = 1e-4, 3.0


def add_benchmark_plots(
    report: Report, study: Study, results: Sequence[Result], order: Sequence[str], effort: Effort
) -> None:
    _add_profile(report, ratios(results, effort), order, effort)
    problems = {
        goal: sorted(pairings, key=lambda pairing: order.index(pairing.contender.name))
        for problem, pairings in study.by_problem().items()
        if (goal := study.goals[problem.name]).best_loss is not None
    }
    shown = dict(list(problems.items())[:_MOST_PROBLEMS])
    if shown:
        curves = {
            goal: [_loss_curve(one, goal, effort) for one in pairings] for goal, pairings in shown.items()
        }
        caption = "The first seed of each optimizer's chosen setting."
        report.add_figures(_panels("convergence", effort, curves), caption, "Convergence")
    sweeps = {goal: [_by_step_size(one, goal) for one in pairings] for goal, pairings in shown.items()}
    if any(len(curve.x) for curves_of_one in sweeps.values() for curve in curves_of_one):
        caption = (
            "The best loss of each tuning trial. A wide valley is forgiving. Along the top, it diverged."
        )
        figures = _panels("step-size-sensitivity", "step size", sweeps)
        report.add_figures(figures, caption, "Sensitivity to the step size")


def _add_profile(report: Report, multiples: dict[str, np.ndarray], order: Sequence[str], effort: str) -> None:
    curves = []
    for name in order:
        steps = np.unique([1.0, *multiples[name][multiples[name] < SLOWEST], SLOWEST])
        shares = np.array([np.mean(multiples[name] <= step) for step in steps])
        curves.append(Curve(name, steps.repeat(2)[1:], shares.repeat(2)[:-1]))
    x = Axis(f"{effort}, as a multiple of the least", log=True, unit="×")
    figure = Chart("Performance profile", x, Axis("share of runs", 0, 1, unit="%"), curves)
    caption = (
        "The share of problems and seeds on which an optimizer reached the target within so many times the best "
        "one's effort. Higher is better, and the score is the area under the line."
    )
    report.add_figure("performance-profile", figure, caption)


def _panels(name: str, x_label: str, curves: dict[Goal, list[Curve]]) -> dict[str, Chart]:
    x, y, charts = Axis(x_label, log=True), Axis(_LEFT, _LEAST, _MOST, log=True), {}
    for number, (goal, lines) in enumerate(curves.items(), 1):
        if spent := [value for line in lines for value in line.x]:
            target = Curve("target", [min(spent), max(spent)], _left([goal.target_loss] * 2, goal))
            charts[f"{name}-{number}"] = Chart(goal.name, x, y, lines, [target])
    return charts


def _loss_curve(pairing: Pairing, goal: Goal, effort: str) -> Curve:
    if not isinstance(run := pairing.runs[0], TrialResult):
        return Curve(pairing.contender.name, [], [])
    spent, losses = (
        np.array(getattr(run.history, effort)),
        _left(pairing.problem.losses_in(run.history), goal),
    )
    return Curve(pairing.contender.name, spent[spent > 0], losses[spent > 0])


def _by_step_size(pairing: Pairing, goal: Goal) -> Curve:
    given = [
        (lr, outcome) for setting, outcome in pairing.tried.items() if (lr := getattr(setting, "lr", None))
    ]
    points = sorted((lr, best_loss_of(outcome)) for lr, outcome in given) if len(given) > 1 else []
    left = _left([loss for _, loss in points], goal)
    return Curve(pairing.contender.name, [lr for lr, _ in points], left, style="marked")


def _left(losses: Sequence[Any], goal: Goal) -> np.ndarray:
    assert goal.best_loss is not None
    assert goal.baseline_loss is not None
    with np.errstate(all="ignore"):
        shares = (np.array(losses, float) - goal.best_loss) / ((goal.baseline_loss - goal.best_loss) or 1.0)
    return np.clip(np.nan_to_num(shares, nan=_MOST), _LEAST, _MOST)
