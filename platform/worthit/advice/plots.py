"""The chart of all the gains, and the bars that most actions draw."""

import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from worthit.advice.advising import NextAction
from worthit.reporting import COLOURS, WIDTH, new_figure, plain, rounded

_GREY = "#b4bac0"


def gains_figure(actions: Sequence[NextAction], loss_name: str) -> Figure:
    """One bar for each action that has a gain, largest on top, with its interval."""
    sized = [(one, gain) for one in actions if (gain := one.interval)]
    size = WIDTH, 1.3 + 0.42 * len(sized)
    figure, axes = new_figure("What each action would gain", f"gain, as a share of {loss_name}", "", size)
    for place, (action, gain) in enumerate(sized):
        axes.barh(place, gain.value, 0.6, color=COLOURS[0] if action.status == "worthwhile" else _GREY)
        axes.plot([gain.low, gain.high], [place, place], "|-", color="#222222", linewidth=1.2)
        axes.annotate(
            str(gain), (gain.high, place), (6, 0), textcoords="offset points", va="center", fontsize=9
        )
    axes.set_yticks(range(len(sized)), [plain(action.code) for action, _ in sized])
    axes.invert_yaxis()
    highest = max([0.05, *(gain.high for _, gain in sized)])
    lowest = max(min([0.0, *(gain.low for _, gain in sized)]), -highest / 2)
    axes.set_xlim(lowest - 0.01 * highest, highest + 0.6 * (highest - lowest))
    axes.axvline(0, color="#56606a", linewidth=0.8)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xticks([tick for tick in axes.get_xticks() if lowest <= tick <= max(highest, 0.05)])
    axes.grid(visible=False, axis="y")
    return figure


def bars(title: str, x_label: str, values: Mapping[str, float], grey: str = "today") -> Figure:
    """Labelled bars, in the order given. Those whose label starts with `grey` are what the others are compared with."""
    figure, axes = new_figure(title, x_label, "", (WIDTH, 1.3 + 0.42 * len(values)))
    colours = [_GREY if label.startswith(grey) else COLOURS[0] for label in values]
    drawn = axes.barh(range(len(values)), list(values.values()), 0.6, color=colours)
    axes.bar_label(drawn, list(map(rounded, values.values())), padding=4, fontsize=9)
    axes.set_yticks(range(len(values)), [textwrap.fill(plain(label, 56), 30) for label in values], fontsize=9)
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.grid(visible=False, axis="y")
    return figure
