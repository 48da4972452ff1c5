from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from worthit import advice, analysis, experiments
from worthit.advice import Action, Advice
from worthit.reporting import rounded
from worthit_plugins.actions.trials import no_gain

_MULTIPLE = 4
# Purchases are weighed in steps of 5%, up to about 20 times the rows. A forecast says little past that.
_STEP, _STEPS = 1.05, 62


@dataclass(frozen=True)
class MoreRows(Action):
    """Collect rows like today's. The gain is the learning curve's forecast at four times as many."""

    name: ClassVar[str] = "more-rows"
    projects: ClassVar[tuple[str, ...]] = ("table", "ratings")
    order: ClassVar[float] = 30
    effort: ClassVar[float] = 3

    def applies(self, project: advice.Project) -> bool:
        return project.has_curve

    def measure(self, project: advice.Project) -> Advice:
        curve = project.affording(1.2).learning_curve()
        if curve.is_perfect:
            return Advice("The model already predicts without error.", no_gain())

        def gain_at(rows: int) -> experiments.Gain:
            return experiments.Gain.of_fall(*curve.forecaster.fall(curve.rows, rows)).times(project.scale)

        wanted = _MULTIPLE * curve.rows
        gain = gain_at(wanted)
        evidence = (
            f"{wanted:,} {curve.unit} in place of {curve.rows:,} should take {project.change(gain.value)}."
        )
        numbers: dict[str, float | str] = {"rows": curve.rows, "forecast_rows": wanted}
        extra, cost, worth = wanted - curve.rows, project.prices.cost_per_example, project.prices.point_worth
        if cost and worth:
            offers = [round(float(f"{curve.rows * (_STEP**step - 1):.2g}")) for step in range(_STEPS)]
            values = {more: worth * project.points(gain_at(curve.rows + more).value) for more in offers}
            extra = max(values, key=lambda more: values[more] - cost * more)
            numbers |= {"buy": extra, "price": cost * extra, "worth": values[extra]}
            least = "at least " * (extra == offers[-1])
            evidence += (
                f" At {rounded(cost)} each, buy {least}{extra:,}: they cost {rounded(cost * extra)}, and their gain of "
                f"{gain_at(curve.rows + extra).value:.1%} is worth {rounded(values[extra])}."
                if extra
                else f" At {rounded(cost)} each, buy none: even the first cost more than they bring."
            )
        elif cost:
            numbers["price"] = cost * extra
            evidence += (
                f" They would cost {rounded(cost * extra)}; give --point-worth to learn how many to buy."
            )
        first = f"Add {extra:,} {curve.unit} to the data, then"
        if project.rows.ordered:
            first = f"If there are {extra:,} more {curve.unit} of the same period, add them, then"
        return Advice(
            evidence,
            gain,
            first=first if extra else "",
            numbers=numbers,
            plot=lambda: analysis.learning_curve_figure(curve, _axis(project)),
        )


def _axis(project: advice.Project) -> str:
    metric = project.metric
    if isinstance(metric, experiments.UsualLoss):
        return "half the mean squared error"
    return f"{metric.bounds[1]:g} − {metric.title}" if metric.higher_is_better else metric.title
