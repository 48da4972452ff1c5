"""The plots of training runs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from worthit.reporting.charts import Chart, Curve, curves_figure
from worthit.reporting.pictures import to_png
from worthit.reporting.report import Report

if TYPE_CHECKING:
    from worthit.training import History

_EXAMPLES = "training examples seen"
# Gaps are drawn down to this share of the objective. Below it, rounding decides.
_SMALLEST_GAP = 1e-7
_RUNNING_COST_POINTS = 200


def add_convergence_plots(
    report: Report, histories: "Mapping[str, History]", same_objective: bool = False
) -> None:
    """Plots runs, best first, by examples and by seconds.

    Where all of them minimise the `same_objective`, the plots show how far each is above the lowest value found,
    which tells apart runs whose losses look alike.
    """
    histories = {label: history for label, history in histories.items() if len(history.train_loss)}
    if len(histories) == 1:
        _add_one_run(report, *histories.values())
    elif histories:
        _add_several_runs(report, histories, same_objective)
    if any(len(history.running_cost) > 1 for history in histories.values()):
        costs = [_running_cost(label, history) for label, history in histories.items()]
        figure = curves_figure("Running cost", _EXAMPLES, "mean cost", costs)
        caption = "The mean cost of each 1,000 examples (more in a long run), each taken before the step that used it."
        report.add_figure("running-cost", figure, caption)


def _add_one_run(report: Report, history: "History") -> None:
    losses = {"validation": history.validation_loss, "training": history.train_loss}
    curves = [
        _curve(rows, history, loss) for rows, loss in losses.items() if len(loss) == len(history.examples)
    ]
    _add_convergence(report, curves_figure("Loss", _EXAMPLES, "loss", curves))


def _add_several_runs(report: Report, histories: "Mapping[str, History]", same_objective: bool) -> None:
    if any(run.validation_loss for run in histories.values()):
        validated = [_curve(label, run, run.validation_loss) for label, run in histories.items()]
        report.add_figure("validation-loss", curves_figure("Validation loss", _EXAMPLES, "loss", validated))
    values = {label: np.asarray(run.train_loss) for label, run in histories.items()}
    y_label, caption = "training loss", ""
    if same_objective and all(run.objective for run in histories.values()):
        values = _gaps(histories)
        y_label = "objective above the lowest found"
        caption = "The objective is the training loss with its penalty. Lower and further left is better. "
    curves = [_curve(label, run, values[label]) for label, run in histories.items()]
    _add_convergence(report, curves_figure("Convergence", _EXAMPLES, y_label, curves), caption)


def _add_convergence(report: Report, figure: Chart, caption: str = "") -> None:
    caption += "Seconds leave out compiling and the measuring of these curves."
    report.add_figure("convergence-by-examples", figure, caption)
    report.plots["convergence-by-seconds"] = to_png(figure, along="seconds")


def _curve(label: str, run: "History", values: "Sequence[float] | np.ndarray") -> Curve:
    count = len(values)
    return Curve(label, run.examples[:count], values, run.seconds[:count], run.stopped == "diverged")


def _gaps(histories: "Mapping[str, History]") -> dict[str, np.ndarray]:
    objectives = {label: np.asarray(run.objective) for label, run in histories.items()}
    lowest = min(np.min(values[np.isfinite(values)], initial=np.inf) for values in objectives.values())
    floor = _SMALLEST_GAP * max(abs(lowest), _SMALLEST_GAP * next(iter(objectives.values()))[0])
    # The lowest point's gap is zero. Drawn far below all others, it would make a lucky step look like the best run.
    gaps = np.concatenate(list(objectives.values())) - lowest
    floor = max(floor, min(gaps[gaps > 0], default=0) / 2)
    return {label: np.maximum(values - lowest, floor) for label, values in objectives.items()}


def _running_cost(label: str, history: "History") -> Curve:
    group = len(history.running_cost) // _RUNNING_COST_POINTS + 1
    costs = np.asarray(history.running_cost[: len(history.running_cost) // group * group])
    with np.errstate(all="ignore"):
        means = costs.reshape(-1, group).mean(axis=1)
    examples = group * history.cost_window * np.arange(1, len(means) + 1)
    return Curve(label, examples, means, diverged=history.stopped == "diverged")
