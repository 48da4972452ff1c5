"""Charts as PNG. Pillow draws a run's pictures in a fraction of the time that Matplotlib takes to import."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from worthit.reporting.charts import Axis, BarChart, Chart, Curve, radius_of
from worthit.reporting.colours import GREY, Stroke
from worthit.reporting.scales import Scale
from worthit.workspace import redact

# Pillow does not smooth lines, so a picture has twice the pixels that it is shown with.
DENSITY = 2
_INK, _GRID = "#1c2126", "#e8eaec"
_TEXT, _LINE, _EDGE, _TOP = 13, 19, 10, 40


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which Matplotlib ships."""
    package = find_spec("matplotlib")
    assert package
    folder = Path(str(package.origin)).parent / "mpl-data/fonts/ttf"
    return ImageFont.truetype(folder / f"DejaVuSans{'-Bold' * bold}.ttf", size)


class _Canvas:
    """Its lengths are in pixels as shown."""

    def __init__(self, width: float, height: float) -> None:
        self.image = Image.new("RGB", (round(DENSITY * width), round(DENSITY * height)), "white")
        self.pen = ImageDraw.Draw(self.image, "RGBA")

    def text(
        self, x: float, y: float, text: str, room: float, anchor: str = "lm", bold: bool = False
    ) -> None:
        """Shortened in the middle until it fits the room."""
        whole = text = " ".join(redact(text).split())
        kept, face = min(len(whole) // 2, 100), font(DENSITY * _TEXT, bold)
        while (excess := face.getlength(text) / DENSITY / room) > 1 and kept > 1:
            kept = max(min(kept - 1, int(kept / excess)), 1)
            text = f"{whole[:kept]}…{whole[-kept:]}"
        self.pen.text((DENSITY * x, DENSITY * y), text, _INK, face, anchor)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1, dashes: Sequence[float] = ()
    ) -> None:
        points = DENSITY * np.column_stack(np.broadcast_arrays(x, y))
        for part in _dashed(points, *(DENSITY * width * one for one in dashes)) if dashes else [points]:
            self.pen.line(part.ravel().tolist(), colour, round(DENSITY * width), "curve")

    def fill(self, x: ArrayLike, y: ArrayLike, colour: str) -> None:
        self.pen.polygon((DENSITY * np.column_stack([x, y])).ravel().tolist(), colour)

    def curve(self, x: np.ndarray, y: np.ndarray, style: str, stroke: Stroke, radius: float) -> None:
        if style in ("line", "marked"):
            self.line(x, y, stroke.colour, stroke.width, stroke.dashes)
        for across, down in zip(x, y, strict=True) if radius else ():
            if style != "crosses":
                self.pen.circle((DENSITY * across, DENSITY * down), DENSITY * radius, stroke.colour)
                continue
            for arm in (-4, 4):
                self.line([across - 4, across + 4], [down - arm, down + arm], stroke.colour, 2)


def to_png(chart: Chart | BarChart, along: str = "x") -> bytes:
    """`along` is `x` or `seconds`. Bars keep all their pixels, since reports show them too."""
    buffer = io.BytesIO()
    picture = _bars(chart) if isinstance(chart, BarChart) else _curves(chart, along).reduce(DENSITY)
    picture.save(buffer, "PNG", compress_level=2)
    return buffer.getvalue()


def _curves(chart: Chart, along: str) -> Image.Image:
    lines = [(replace(curve, x=getattr(curve, along)), stroke) for curve, stroke in chart.lines]
    width, height, top, (x_axis, y_axis) = 320 if chart.square else 540, 320, _TOP + _LINE, chart.axes(along)
    x, y = Scale(x_axis, 0, width, [curve.x for curve, _ in lines]), Scale(y_axis, height, 0)
    legend = [(curve, stroke) for curve, stroke in lines if curve.label and stroke.role != "grey"]
    if grey := [stroke for _, stroke in lines if stroke.role == "grey"]:
        legend.append((Curve(f"{len(grey)} more", [], []), grey[0]))
    ticks = y.ticks(7)
    left = _EDGE + 6 + round(max((font(_TEXT).getlength(text) for text in ticks.values()), default=0))
    room, bottom = left + width + 2 * _EDGE, top + height
    canvas, plot = _Canvas(room + 2 * _EDGE, bottom + 58 + _LINE * len(legend)), _Canvas(width, height)
    canvas.text(_EDGE, _TOP / 2, chart.title, room, bold=True)
    canvas.text(_EDGE, top - 14, y_axis.label, room)
    for tick, text in ticks.items():
        plot.line([0, width], y.at(tick), _GRID)
        canvas.text(left - 6, top + float(y.at(tick)), text, left, "rm")
    for tick, text in x.ticks(width // 90).items():
        plot.line(x.at(tick), [0, height], _GRID)
        canvas.text(left + float(x.at(tick)), bottom + 12, text, 90, "mm")
    canvas.text(left + width / 2, bottom + 32, x_axis.label, width, "mm")
    for curve, stroke in reversed(lines):
        _draw(plot, curve, stroke, x, y)
    canvas.image.paste(plot.image, (DENSITY * left, DENSITY * top))
    for row, (curve, stroke) in enumerate(legend):
        across = left + np.array([0, 30] if curve.style in ("line", "marked") else [15])
        down = np.full(len(across), bottom + 56 + _LINE * row)
        canvas.curve(across, down, curve.style, stroke, 0 if len(across) > 1 else max(radius_of(curve), 3))
        canvas.text(left + 38, down[0], curve.label, width - 18)
    return canvas.image


def _draw(plot: _Canvas, curve: Curve, stroke: Stroke, x: Scale, y: Scale) -> None:
    across, down = x.at(curve.x), np.full(len(curve.x), 6) if curve.style == "crosses" else y.at(curve.y)
    if curve.band is not None:
        low, high = y.at(curve.band)
        plot.fill([*across, *across[::-1]], [*low, *high[::-1]], stroke.colour + "26")
    plot.curve(across, down, curve.style, stroke, radius_of(curve))
    if curve.diverged:
        # The line rises from its last point in view to a cross at the top.
        across, down = np.append(across, across[-1]), np.append(down, -1)
        last = int(np.flatnonzero(down >= 0).max(initial=0))
        leaving = np.interp([0], down[[last + 1, last]], across[[last + 1, last]])
        plot.line(across[-2:], down[-2:], stroke.colour, stroke.width)
        plot.curve(leaving, np.array([6]), "crosses", stroke, 1)


def _bars(chart: BarChart) -> Image.Image:
    """Each label stands above its bar, which leaves both their room on a narrow screen."""
    width, pitch, bars = 440, 48, chart.bars
    room, bottom = width - 2 * _EDGE, _TOP + pitch * len(bars)
    ends = np.array([end for bar in bars for end in (bar.start, bar.end, *(bar.interval or ()))])
    axis: Axis = chart.x.around([ends[np.isfinite(ends)]])
    canvas, x = _Canvas(width, bottom + 48), Scale(axis, 2 * _EDGE, width - 3 * _EDGE)
    canvas.text(_EDGE, _TOP / 2, chart.title, room, bold=True)
    for tick, text in x.ticks(5).items():
        canvas.line(x.at(tick), [_TOP, bottom], _GRID)
        canvas.text(float(x.at(tick)), bottom + 12, text, 70, "mm")
    canvas.text(width / 2, bottom + 32, axis.label, room, "mm")
    for row, bar in enumerate(bars):
        down = _TOP + pitch * row + 32
        canvas.line([_EDGE, width - _EDGE], down - 32, GREY)
        canvas.text(_EDGE, down - 18, bar.label, room - 12 - font(_TEXT).getlength(bar.text))
        canvas.text(width - _EDGE, down - 18, bar.text, room, "rm")
        places = x.at(
            np.clip(np.nan_to_num([bar.start, bar.end, *(bar.interval or ())]), axis.low, axis.high)
        )
        canvas.fill(places[[0, 1, 1, 0]], down + np.array([-8, -8, 8, 8]), bar.colour)
        if bar.interval:
            canvas.line(places[[2, 2, 2, 3, 3, 3]], down + np.array([-5, 5, 0, 0, -5, 5]), _INK, 1.5)
    return canvas.image


def _dashed(points: np.ndarray, ink: float, gap: float) -> list[np.ndarray]:
    along = np.cumsum([0, *(math.dist(*pair) for pair in pairwise(points.tolist()))])
    starts = np.arange(0, along[-1], ink + gap)
    steps = np.add.outer(starts, [0, ink / 2, ink])
    dashes = np.stack([np.interp(steps, along, side) for side in points.T], axis=-1)
    # A line that blows up has most of its length out of view.
    return list(dashes[(np.abs(dashes[:, 0] - 600) < 700).all(axis=1)])
