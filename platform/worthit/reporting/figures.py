"""One look for every picture. Nothing here touches pyplot or Matplotlib's global settings."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from matplotlib.transforms import offset_copy
from PIL import Image

from worthit.reporting.colours import NAMED_CURVES, stroke_of
from worthit.reporting.curves import Curve, CurvesFigure

# In inches. Shrunk to a phone's screen, a figure of this width still has text that can be read.
WIDTH = 5.4
_DPI = 110


def plain(text: str, longest: int = 60) -> str:
    """Users' text for a title, tick or legend: shortened in the middle, and never read as mathematics."""
    text = " ".join(text.split())
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    # A legend leaves out labels that begin with an underscore.
    return (f" {text}" if text.startswith("_") else text).replace("$", r"\$")


def new_figure(
    title: str, x_label: str, y_label: str, size: tuple[float, float] = (WIDTH, 3.7)
) -> tuple[Figure, Axes]:
    """A figure with one styled plot. Pass any further text of the user's through `plain`."""
    figure = Figure(figsize=size, dpi=_DPI, layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.add_subplot()
    style_axes(axes, title, x_label, y_label)
    return figure, axes


def style_axes(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    title = textwrap.fill(plain(title, 90), 46)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", y=1.0, pad=8)
    axes.set(xlabel=textwrap.fill(plain(x_label, 80), 52), ylabel=textwrap.fill(plain(y_label), 34))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8eaec", linewidth=0.8)
    axes.set_axisbelow(True)


def _line_style(rank: int) -> dict[str, Any]:
    """Keywords for `plot`: the first ten have colours and lie on top, and the rest are grey."""
    stroke = stroke_of(rank)
    return {
        "color": stroke.colour,
        "linewidth": 0.85 * stroke.width,
        "linestyle": (0, stroke.dashes) if stroke.dashes else "-",
        "zorder": 2 if rank >= NAMED_CURVES else 3 + 1 / (1 + rank),
    }


def add_legend(axes: Axes) -> None:
    """Beneath the plot, where it takes none of its width. The figure grows to hold it."""
    if not (labels := axes.get_legend_handles_labels()[1]):
        return
    figure: Any = axes.figure
    columns = 2 if max(map(len, labels)) <= 22 else 1
    beneath = offset_copy(axes.transAxes, figure, y=-0.5)
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": beneath}
    axes.legend(**place, ncols=columns, frameon=False, fontsize=9.5, borderaxespad=0, borderpad=0)
    figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(labels) // columns))


def draw_curves(axes: Axes, curves: Sequence[Curve], **style: Any) -> None:
    """Draws curves, best first, with a legend that names ten at most.

    An empty curve holds its place, so that a run has one colour in every plot.
    """
    draw_lines(axes, curves, **style)
    if isinstance(dates := axes.xaxis.get_major_locator(), AutoDateLocator):
        axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    add_legend(axes)


def picture_of(plot: CurvesFigure) -> Figure:
    """With fixed margins, since working them out would take as long as the drawing."""
    figure = Figure(dpi=_DPI)
    canvas, axes = FigureCanvasAgg(figure), figure.add_subplot()
    style_axes(axes, plot.title, plot.x_label, plot.y_label)
    draw_lines(axes, plot.curves)
    left, width, right, height = 1.2, 5.2, 0.3, 4.2
    if plot.drawn:
        _scale_x(axes, plot)
        _scale_y(axes, plot)
        _mark_diverged(axes, plot.curves)
        legend = axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=8.5)
        right += legend.get_window_extent(canvas.get_renderer()).width / _DPI
    figure.set_size_inches(whole := left + width + right, height)
    axes.set_position((left / whole, 0.68 / height, width / whole, 1 - 1.25 / height))
    return figure


def to_png(figure: Figure | CurvesFigure) -> bytes:
    with warnings.catch_warnings():
        # A script that the font lacks is drawn as boxes; the report's tables show it properly.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = FigureCanvasAgg(picture_of(figure) if isinstance(figure, CurvesFigure) else figure)
        canvas.draw()
    return _encoded(Image.fromarray(np.asarray(canvas.buffer_rgba())))


def panels_of(figure: Figure) -> list[bytes]:
    """A drawn figure's grid of plots as one picture each, so that a narrow screen can stack them.

    Empty where there is one column, or the plots share a legend or a label.
    """
    lefts = {round(axes.bbox.x0) for axes in figure.axes}
    if len(lefts) < 2 or figure.legends or figure.texts or figure.get_layout_engine():
        return []
    canvas: Any = figure.canvas
    whole = Image.fromarray(np.asarray(canvas.buffer_rgba()))
    rights = sorted({round(axes.bbox.x1 + 0.22 * figure.dpi) for axes in figure.axes})
    tops = sorted({whole.height - round(axes.bbox.y1 + 0.35 * figure.dpi) for axes in figure.axes})
    return [
        _encoded(whole.crop((left, top, right, bottom)))
        for top, bottom in pairwise([0, *tops[1:], whole.height])
        for left, right in pairwise([0, *rights[:-1], whole.width])
    ]


def _encoded(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.convert("RGB").save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def draw_lines(axes: Axes, curves: Sequence[Curve], **style: Any) -> None:
    """As `draw_curves`, for plots that share one legend."""
    drawn = [(rank, curve) for rank, curve in enumerate(curves) if len(curve.x)]
    others = [rank for rank, _ in drawn if rank >= NAMED_CURVES]
    for rank, curve in drawn:
        label = plain(curve.label, 44) if rank < NAMED_CURVES else None
        if rank in others[:1]:
            label = f"{len(others)} more"
        single: dict[str, Any] = {"marker": "o"} if len(curve.x) == 1 else {}
        axes.plot(curve.x, curve.y, label=label, **(_line_style(rank) | style | single))


def _mark_diverged(axes: Axes, curves: Sequence[Curve]) -> None:
    """The line rises from its last point to a cross at the top."""
    bottom, top = axes.get_ylim()
    for rank, curve in enumerate(curves):
        if curve.diverged and len(curve.x):
            ends = [curve.x[-1]] * 2, [np.clip(curve.y[-1], bottom, top), top]
            axes.plot(*ends, **_line_style(rank), marker="x", markevery=[1], clip_on=False)


def _scale_x(axes: Axes, plot: CurvesFigure) -> None:
    if plot.has_log_x():
        end = max(curve.x.max() for curve in plot.drawn)
        first = min(curve.x[curve.x > 0].min(initial=end) for curve in plot.drawn)
        # The first stretch is linear, so that the starting point at 0 is drawn too.
        decade = np.floor(np.log10(first))
        axes.set_xscale("symlog", linthresh=10**decade, linscale=0.4)
        decades = 10 ** np.arange(decade, np.log10(end) + 0.1)
        axes.set_xticks([0, *np.outer(decades, (1, 2, 5) if len(decades) < 3 else (1,)).ravel()])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(min(curve.x.min() for curve in plot.drawn), 1.3 * end)
    axes.xaxis.set_major_formatter(short_number)


def _scale_y(axes: Axes, plot: CurvesFigure) -> None:
    low, high, is_log = plot.y_scale()
    if is_log:
        axes.set_yscale("log")
        axes.set_ylim(low / 1.3, high * 1.3)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        # Minor ticks take more time to draw than all the rest.
        axes.yaxis.set_minor_locator(NullLocator())
    elif high > low:
        axes.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))
    axes.yaxis.set_major_formatter(short_number)


def short_number(value: float, position: float) -> str:
    """A formatter for ticks."""
    for size, suffix in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{suffix}" if suffix else f"{value:.4g}"
    return f"{value:.6g}"
