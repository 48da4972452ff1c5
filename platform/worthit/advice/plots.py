"""The chart of all the gains, and the bars that most actions draw."""

from collections.abc import Mapping, Sequence

from worthit.advice.advising import NextAction
from worthit.reporting import COLOURS, GREY, Axis, Bar, BarChart, rounded


def gains_figure(actions: Sequence[NextAction], loss_name: str) -> BarChart:
    """One bar for each action that has a gain, largest on top, with its interval."""
    sized = [(one, gain) for one in actions if (gain := one.interval)]
    highest = max([0.05, *(gain.high for _, gain in sized)])
    lowest = max(min([0.0, *(gain.low for _, gain in sized)]), -highest / 2)
    drawn = [
        Bar(
            one.code,
            gain.value,
            str(gain),
            COLOURS[0] if one.status == "worthwhile" else GREY,
            (gain.low, gain.high),
        )
        for one, gain in sized
    ]
    x = Axis(f"gain, as a share of {loss_name}", lowest, highest, unit="%")
    return BarChart("What each action would gain", x, drawn)


def bars(title: str, x_label: str, values: Mapping[str, float], grey: str = "today") -> BarChart:
    """Labelled bars, in the order given. Those whose label starts with `grey` are what the others are compared with."""
    drawn = [
        Bar(label, value, rounded(value), GREY if label.startswith(grey) else COLOURS[0])
        for label, value in values.items()
    ]
    return BarChart(title, Axis(x_label), drawn)
