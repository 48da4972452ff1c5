"""`sweep`: a user's own experiments, run, searched and ranked."""

import math
from dataclasses import dataclass

from worthit import experiments
from worthit.reporting import Curve, Report, curves_figure
from worthit_flows import path
from worthit_flows.options import SweepOptions, flow_for
from worthit_flows.runtime import current, on_executor

_MOST_PLOTS, _MOST_COLUMNS = 6, 4


@dataclass(kw_only=True)
class Sweep(path.Ranked):
    """`maximize` says whether the highest value of the metric ranks first."""

    maximize: bool

    def other_columns(self) -> dict[str, str]:
        names = [name for name in (self.runs[0].metrics if self.runs else ()) if name != "seconds"]
        return {name: name for name in names[: _MOST_COLUMNS + 1]}


@flow_for(SweepOptions)
def sweep(options: SweepOptions) -> Sweep:
    """Runs experiments, given as SPECs or instances, and ranks them by the last value of a number that they log."""
    trials = experiments.trials_of(options.experiment)
    limit = math.inf if options.timeout is None else experiments.seconds_of(options.timeout, "The timeout")
    plugins = [trial["experiment"] for trial in trials]
    learning = experiments.FunctionTask(options.metric, options.maximize)
    # What the function reads is unknown, so a run from an experiment file is never taken to be unchanged.
    current().skip_unchanged = False
    path.note_sources(learning)
    with on_executor(options.executor, plugins):
        selection = path.select(
            learning,
            trials,
            executor=options.executor,
            seed=options.seed,
            seeds=options.seeds,
            budget=experiments.Budget.of(options.budget),
            search=options.search,
            timeout=limit,
            keep_model=False,
        )
    result = selection.result(Sweep, maximize=learning.metric.higher_is_better)
    order = "highest" if result.maximize else "lowest"
    note = f"Ranked by the last {result.metric}, {order} first."
    if options.seeds > 1:
        note += f" Each row is the mean of {options.seeds} seeds, and each curve is that of the first."
    title = f"Sweep of {', '.join(dict.fromkeys(plugin.name for plugin in plugins))}"
    return path.report(
        title, result, selection, note, lambda page: _add_curves(page, selection), plots_histories=False
    )


def _add_curves(page: Report, selection: path.Selection) -> None:
    logged = {entry.trial.name: entry.result.curves for entry in selection.drawn if entry.result}
    metric = selection.learning.metric
    names = [metric.name, *(name for curves in logged.values() for name in curves)]
    plotted = [
        name
        for name in dict.fromkeys(names)
        if any(len(curves[name][0]) > 1 for curves in logged.values() if name in curves)
    ]
    for name in plotted[:_MOST_PLOTS]:
        lines = [Curve(label, *curves.get(name, ([], []))) for label, curves in logged.items()]
        falls = not experiments.is_higher_better(name) and not (name == names[0] and metric.higher_is_better)
        page.add_figure(f"curves-{name}", curves_figure(name, "step", name, lines, falling=falls))
