"""A benchmark's plots. An optimizer has one colour in all of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worthit.benchmarking.scores import SLOWEST, Effort, Goal, Result, best_loss_of, ratios
from worthit.benchmarking.study import Pairing, Study
from worthit.experiments import TrialResult
from worthit.reporting import WIDTH, Curve, Report, draw_curves, draw_lines, new_figure, plain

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
        caption = "The first seed of each optimizer's chosen setting. The dashed line is the target."
        report.add_figure("convergence", _panels("Convergence", effort, curves), caption)
    sweeps = {goal: [_by_step_size(one, goal) for one in pairings] for goal, pairings in shown.items()}
    if any(len(curve.x) for curves_of_one in sweeps.values() for curve in curves_of_one):
        figure = _panels("Sensitivity to the step size", "step size", sweeps, marker="o", markersize=3)
        caption = (
            "The best loss of each tuning trial. A wide valley is forgiving. Along the top, it diverged."
        )
        report.add_figure("step-size-sensitivity", figure, caption)


def _add_profile(report: Report, multiples: dict[str, np.ndarray], order: Sequence[str], effort: str) -> None:
    figure, axes = new_figure("Performance profile", f"{effort}, as a multiple of the least", "share of runs")
    curves = []
    for name in order:
        steps = np.unique([1.0, *multiples[name][multiples[name] < SLOWEST], SLOWEST])
        curves.append(Curve(name, steps, [np.mean(multiples[name] <= step) for step in steps]))
    draw_curves(axes, curves, drawstyle="steps-post")
    axes.set(xscale="log", xlim=(1, SLOWEST), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.minorticks_off()
    caption = (
        "The share of problems and seeds on which an optimizer reached the target within so many times the best "
        "one's effort. Higher is better, and the score is the area under the line."
    )
    report.add_figure("performance-profile", figure, caption)


def _panels(title: str, x_label: str, curves: dict[Goal, list[Curve]], **style: Any) -> Any:
    columns = min(len(curves), 2)
    rows = -(-len(curves) // columns)
    figure, first = new_figure("", "", "", (WIDTH, 1.7 + 2.1 * rows))
    first.remove()
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold")
    figure.supylabel(_LEFT, fontsize=10)
    panels = [figure.add_subplot(rows, columns, place) for place in range(1, len(curves) + 1)]
    handles: dict[str, Any] = {}
    for axes, (goal, lines) in zip(panels, curves.items(), strict=True):
        draw_lines(axes, lines, **style)
        handles |= {
            str(line.get_label()): line for line in axes.lines if not str(line.get_label()).startswith("_")
        }
        axes.axhline(float(_left([goal.target_loss], goal)[0]), color="#555", linestyle="--", linewidth=0.8)
        axes.set_title(plain(goal.name, 26), fontsize=9.5)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.set(xlabel=x_label, xscale="log", yscale="log", ylim=(_LEAST / 1.5, _MOST * 1.5))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    figure.legend(
        list(handles.values()), list(handles), loc="outside lower center", ncols=2, frameon=False, fontsize=9
    )
    return figure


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
    return Curve(pairing.contender.name, [lr for lr, _ in points], _left([loss for _, loss in points], goal))


def _left(losses: Sequence[Any], goal: Goal) -> np.ndarray:
    assert goal.best_loss is not None
    assert goal.baseline_loss is not None
    with np.errstate(all="ignore"):
        shares = (np.array(losses, float) - goal.best_loss) / ((goal.baseline_loss - goal.best_loss) or 1.0)
    return np.clip(np.nan_to_num(shares, nan=_MOST), _LEAST, _MOST)
