"""One look for every plot. Nothing here touches pyplot or Matplotlib's global settings."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from worthit.reporting.colours import COLOURS

NAMED_CURVES = len(COLOURS)
_OTHERS = "#c4c8cc"


@dataclass(frozen=True)
class Curve:
    """One labelled line."""

    label: str
    x: Any
    y: Any


def plain(text: str, longest: int = 60) -> str:
    """Users' text for a title, tick or legend: shortened in the middle, and never read as mathematics."""
    text = " ".join(text.split())
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    # A legend leaves out labels that begin with an underscore.
    return (f" {text}" if text.startswith("_") else text).replace("$", r"\$")


def new_figure(
    title: str, x_label: str, y_label: str, size: tuple[float, float] = (9, 4.2)
) -> tuple[Figure, Axes]:
    """A figure with one styled plot. Pass any further text of the user's through `plain`."""
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.add_subplot()
    style_axes(axes, title, x_label, y_label)
    return figure, axes


def style_axes(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title(plain(title, 90), loc="left", fontsize=11, fontweight="bold", y=1.0, pad=8)
    axes.set(xlabel=plain(x_label, 80), ylabel=plain(y_label))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaec", linewidth=0.8)
    axes.set_axisbelow(True)


def line_style(rank: int) -> dict[str, Any]:
    """Keywords for `plot`: the first ten have colours and lie on top, and the rest are grey."""
    if rank >= NAMED_CURVES:
        return {"color": _OTHERS, "linewidth": 0.7, "alpha": 0.6, "zorder": 2}
    return {"color": COLOURS[rank], "linewidth": 2.2 if rank == 0 else 1.4, "zorder": 3 + 1 / (1 + rank)}


def draw_curves(axes: Axes, curves: Sequence[Curve], **style: Any) -> None:
    """Draws curves, best first, with a legend beside the plot that names ten at most.

    An empty curve holds its place, so that a run has one colour in every plot.
    """
    drawn = [(rank, curve) for rank, curve in enumerate(curves) if len(curve.x)]
    others = [rank for rank, _ in drawn if rank >= NAMED_CURVES]
    for rank, curve in drawn:
        label = plain(curve.label, 44) if rank < NAMED_CURVES else None
        if rank in others[:1]:
            label = f"{len(others)} more"
        single: dict[str, Any] = {"marker": "o"} if len(curve.x) == 1 else {}
        axes.plot(curve.x, curve.y, label=label, **(line_style(rank) | style | single))
    if drawn:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=8.5, borderaxespad=0)


def curves_figure(
    title: str, x_label: str, y_label: str, curves: Sequence[Curve], falling: bool = True
) -> Figure:
    """Loss curves, best first, on scales that stay readable when some are far longer or blow up.

    Curves that are not `falling`, such as an accuracy's, get plain scales.
    """
    figure, axes = new_figure(title, x_label, y_label)
    curves = [_finite(curve) for curve in curves]
    draw_curves(axes, curves)
    if falling and (drawn := [curve for curve in curves if len(curve.x)]):
        _scale_x(axes, drawn)
        _scale_y(axes, drawn)
    return figure


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A script that the font lacks is drawn as boxes; the report's tables show it properly.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def _finite(curve: Curve) -> Curve:
    x, y = np.asarray(curve.x, dtype=float), np.asarray(curve.y, dtype=float)
    usable = np.abs(y) < 1e100
    return Curve(curve.label, x[usable], y[usable])


def _scale_x(axes: Axes, curves: Sequence[Curve]) -> None:
    """Logarithmic where some runs are far shorter than others, or most of the fall comes right at the start."""
    end = max(curve.x.max() for curve in curves)
    halfway = [curve.x[np.argmax(curve.y <= (curve.y[0] + curve.y.min()) / 2)] for curve in curves]
    shortest = min((curve.x.max() for curve in curves if curve.x.max() > 0), default=end)
    if end > 8 * shortest or 0 < np.median(halfway) < end / 50:
        first = min(curve.x[curve.x > 0].min(initial=end) for curve in curves)
        # The first stretch is linear, so that the starting point at 0 is drawn too.
        decade = np.floor(np.log10(first))
        axes.set_xscale("symlog", linthresh=10**decade, linscale=0.4)
        decades = 10 ** np.arange(decade, np.log10(end) + 0.1)
        axes.set_xticks([0, *np.outer(decades, (1, 2, 5) if len(decades) < 3 else (1,)).ravel()])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(min(curve.x.min() for curve in curves), 1.3 * end)
    axes.xaxis.set_major_formatter(_short_number)


def _scale_y(axes: Axes, curves: Sequence[Curve]) -> None:
    """Fits the curves that have names. A grey one may leave the plot."""
    low = min(curve.y.min() for curve in curves[:NAMED_CURVES])
    start = float(np.median([curve.y[0] for curve in curves]))
    usual = max(start, curves[0].y.min())
    high = min(max(curve.y.max() for curve in curves), usual + 0.25 * max(abs(usual), usual - low))
    if low > 0 and high > 8 * low:
        axes.set_yscale("log")
        axes.set_ylim(low / 1.3, high * 1.3)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        # Minor ticks take more time to draw than all the rest.
        axes.yaxis.set_minor_locator(NullLocator())
    elif high > low:
        axes.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))
    axes.yaxis.set_major_formatter(_short_number)


def _short_number(value: float, position: float) -> str:
    for size, suffix in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{suffix}" if suffix else f"{value:.4g}"
    return f"{value:.6g}"
