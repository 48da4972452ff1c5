"""Each chart is described once. A report draws it in the browser, and MLflow gets it as a picture."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from worthit.reporting.colours import COLOURS, NAMED_CURVES, Stroke, guide_stroke, stroke_of
from worthit.reporting.thinning import thinned
from worthit.workspace import redact

SECONDS = "seconds of training"
_HUGE = 1e100
_NAMED_POINTS, _GREY_POINTS = 200, 60


@dataclass(frozen=True)
class Axis:
    """An end that is not given is that of the curves. `dates` are seconds since 1970."""

    label: str
    low: float | None = None
    high: float | None = None
    log: bool = False
    unit: Literal["", "%", "×", "dates"] = ""

    def around(self, values: Sequence[np.ndarray]) -> "Axis":
        """With both ends."""
        joined = np.concatenate([[], *values])
        joined = joined if len(joined) else np.ones(1)
        low = float(joined.min() if self.low is None else self.low)
        return replace(self, low=low, high=float(joined.max() if self.high is None else self.high))


@dataclass(frozen=True)
class Curve:
    """With `seconds` for each point, the reader can choose those in place of `x`. `band` is a lower and an upper `y`.

    A `marked` line shows its points, `dots` have no line, and `crosses` stand along the top for points with no value.
    """

    label: str
    x: Any
    y: Any
    seconds: Any = None
    diverged: bool = False
    style: Literal["line", "marked", "dots", "crosses"] = "line"
    band: Any = None


@dataclass(frozen=True)
class Chart:
    """Curves, best first. An empty one holds its place, so that a run has one colour in every chart.

    `guides` lie behind them and set no scale. With `seconds`, the curves can also be drawn along that axis.
    """

    title: str
    x: Axis
    y: Axis
    curves: Sequence[Curve]
    guides: Sequence[Curve] = ()
    square: bool = False
    seconds: Axis | None = None

    @cached_property
    def lines(self) -> list[tuple[Curve, Stroke]]:
        """What is drawn, from the front to the back: finite points, and no more of them than show."""
        strokes = [
            *map(stroke_of, range(len(self.curves))),
            *(guide_stroke(one.label) for one in self.guides),
        ]
        lines = zip([*self.curves, *self.guides], strokes, strict=True)
        return [(shown, stroke) for curve, stroke in lines if len((shown := _thinned(curve, stroke)).x)]

    def axes(self, along: str = "x") -> tuple[Axis, Axis]:
        """With their ends. `along` is `x` or `seconds`."""
        curves = [curve for curve, stroke in self.lines if stroke.role != "guide"]
        heights = [
            one.y if one.band is None else one.band.ravel() for one in curves if one.style != "crosses"
        ]
        return getattr(self, along).around([getattr(one, along) for one in curves]), self.y.around(heights)

    def to_json(self) -> dict[str, Any]:
        """What the report's script draws."""
        views = ["x", "seconds"] if self.seconds else ["x"]
        *xs, y = [*(self.axes(along)[0] for along in views), self.axes()[1]]
        curves = [
            {
                "label": redact(curve.label),
                "x": [_short(getattr(curve, along), 4 if along == "seconds" else 9) for along in views],
                "y": _short(curve.y, 6),
                "band": None if curve.band is None else [_short(edge, 6) for edge in curve.band],
                "diverged": curve.diverged,
                "style": curve.style,
                "radius": radius_of(curve),
                **asdict(stroke),
            }
            for curve, stroke in self.lines
        ]
        *across, up = [{**asdict(axis), "label": redact(axis.label)} for axis in (*xs, y)]
        return {"x": across, "y": up, "square": self.square, "curves": curves}


@dataclass(frozen=True)
class Bar:
    """It reaches from `start` to `end`, and its whiskers span the `interval`. `text` gives its value."""

    label: str
    end: float
    text: str
    colour: str = COLOURS[0]
    interval: tuple[float, float] | None = None
    start: float = 0.0


@dataclass(frozen=True)
class BarChart:
    """Horizontal bars, from the top down."""

    title: str
    x: Axis
    bars: Sequence[Bar]


def curves_figure(
    title: str, x_label: str, y_label: str, curves: Sequence[Curve], falling: bool = True
) -> Chart:
    """Loss curves, best first, on scales that stay readable when some are far longer or blow up.

    Curves that are not `falling`, such as an accuracy's, get plain scales.
    """
    curves = [_in_order(curve, falling) for curve in curves]
    if not (falling and (sound := _sound(curves))):
        x, y, seconds = Axis(x_label), Axis(y_label), Axis(SECONDS)
    else:
        x, y = Axis(x_label, log=_suits_log(sound, "x")), _loss_axis(y_label, curves)
        seconds = Axis(
            SECONDS, log=all(one.seconds is not None for one in sound) and _suits_log(sound, "seconds")
        )
    timed = all(curve.seconds is not None for curve in curves)
    return Chart(title, x, y, curves, seconds=seconds if timed else None)


def radius_of(curve: Curve) -> float:
    """Of its points, in pixels."""
    if len(curve.x) == 1:
        return 6 if curve.style == "dots" else 4
    return 0 if curve.style == "line" else 1.5 if len(curve.x) > 150 else 3


def _suits_log(curves: Sequence[Curve], along: str) -> bool:
    """Where some runs are far shorter than others, or most of the fall comes right at the start."""
    ends = [getattr(curve, along).max() for curve in curves]
    halfway = [getattr(one, along)[np.argmax(one.y <= (one.y[0] + one.y.min()) / 2)] for one in curves]
    end, shortest = max(ends), min((one for one in ends if one > 0), default=np.inf)
    return bool(end > 8 * shortest or 0 < np.median(halfway) < end / 50)


def _loss_axis(label: str, curves: Sequence[Curve]) -> Axis:
    """A curve that is grey or has diverged may leave it."""
    sound = _sound(curves)
    lowest = [curve.y.min() for curve in _sound(curves[:NAMED_CURVES]) or sound]
    low = min(lowest)
    usual = max(float(np.median([curve.y[0] for curve in sound])), *lowest)
    high = min(max(curve.y.max() for curve in sound), usual + 0.25 * max(abs(usual), usual - low))
    return Axis(label, float(low), float(high), bool(low > 0 and high > 8 * low))


def _sound(curves: Sequence[Curve]) -> list[Curve]:
    drawn = [curve for curve in curves if len(curve.x)]
    return [curve for curve in drawn if not curve.diverged] or drawn


def _in_order(curve: Curve, falling: bool) -> Curve:
    """A loss that ends in no number has diverged. Cut short, it could pass for one that was quick."""
    diverged = curve.diverged or bool(falling and len(curve.y) and not abs(curve.y[-1]) < _HUGE)
    curve = _finite(replace(curve, label=curve.label + " (diverged)" * diverged, diverged=diverged))
    # Between few points, the line is no measurement.
    curve = replace(curve, style="marked") if len(curve.x) < 10 else curve
    return _points(curve, np.argsort(curve.x, kind="stable"))


def _thinned(curve: Curve, stroke: Stroke) -> Curve:
    curve = _finite(curve)
    if curve.style in ("dots", "crosses"):
        return curve
    along = curve.x if (np.diff(curve.x) >= 0).all() else np.arange(len(curve.x))
    return _points(curve, thinned(along, curve.y, _GREY_POINTS if stroke.role == "grey" else _NAMED_POINTS))


def _finite(curve: Curve) -> Curve:
    return _points(curve, (np.abs(np.array([curve.x, curve.y], float)) < _HUGE).all(axis=0))


def _points(curve: Curve, kept: Any) -> Curve:
    arrays = {name: getattr(curve, name) for name in ("x", "y", "seconds", "band")}
    taken: Any = {name: np.asarray(one, float)[..., kept] for name, one in arrays.items() if one is not None}
    return replace(curve, **taken)


def _short(values: np.ndarray, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values.tolist()]
