"""Curves with their scales. A report draws them in the browser, and MLflow gets them as a picture."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from worthit.reporting.colours import NAMED_CURVES, stroke_of
from worthit.reporting.thinning import thinned
from worthit.workspace import redact

SECONDS = "seconds of training"
_HUGE = 1e100
_NAMED_POINTS, _GREY_POINTS = 200, 60


@dataclass(frozen=True)
class Curve:
    """One labelled line. With `seconds` for each point, the reader can choose those in place of `x`."""

    label: str
    x: Any
    y: Any
    seconds: Any = None
    diverged: bool = False


@dataclass(frozen=True)
class CurvesFigure:
    """What `curves_figure` makes. Every point is finite, and an empty curve holds its place and so its colour."""

    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    falling: bool

    @property
    def drawn(self) -> list[Curve]:
        return [curve for curve in self.curves if len(curve.x)]

    def by_seconds(self) -> "CurvesFigure":
        curves = [replace(curve, x=curve.seconds, seconds=None) for curve in self.curves]
        return replace(self, x_label=SECONDS, curves=curves)

    def has_log_x(self) -> bool:
        """Where some runs are far shorter than others, or most of the fall comes right at the start."""
        if not (self.falling and (curves := self._sound(self.curves))):
            return False
        end = max(curve.x.max() for curve in curves)
        halfway = [curve.x[np.argmax(curve.y <= (curve.y[0] + curve.y.min()) / 2)] for curve in curves]
        shortest = min((curve.x.max() for curve in curves if curve.x.max() > 0), default=end)
        return bool(end > 0 and (end > 8 * shortest or 0 < np.median(halfway) < end / 50))

    def y_scale(self) -> tuple[float, float, bool]:
        """The range, and whether it is logarithmic. A curve that is grey or has diverged may leave it."""
        if not (curves := self._sound(self.curves)):
            return 0.0, 1.0, False
        high = max(curve.y.max() for curve in curves)
        if not self.falling:
            return float(min(curve.y.min() for curve in curves)), float(high), False
        low = min(curve.y.min() for curve in self._sound(self.curves[:NAMED_CURVES]) or curves)
        usual = max(float(np.median([curve.y[0] for curve in curves])), curves[0].y.min())
        high = min(high, usual + 0.25 * max(abs(usual), usual - low))
        return float(low), float(high), bool(low > 0 and high > 8 * low)

    def to_json(self) -> dict[str, Any]:
        """What the report's script draws."""
        timed = bool(self.drawn) and all(curve.seconds is not None for curve in self.curves)
        views = [self, self.by_seconds()] if timed else [self]
        low, high, is_log = self.y_scale()
        return {
            "x": [{"label": redact(view.x_label), "log": view.has_log_x()} for view in views],
            "y": {"label": redact(self.y_label), "log": is_log, "low": low, "high": high},
            "named": NAMED_CURVES,
            "curves": [
                _to_json(curve, rank, timed) for rank, curve in enumerate(self.curves) if len(curve.x)
            ],
        }

    @staticmethod
    def _sound(curves: Sequence[Curve]) -> list[Curve]:
        drawn = [curve for curve in curves if len(curve.x)]
        return [curve for curve in drawn if not curve.diverged] or drawn


def curves_figure(
    title: str, x_label: str, y_label: str, curves: Sequence[Curve], falling: bool = True
) -> CurvesFigure:
    """Loss curves, best first, on scales that stay readable when some are far longer or blow up.

    Curves that are not `falling`, such as an accuracy's, get plain scales.
    """
    return CurvesFigure(title, x_label, y_label, [_finite(curve, falling) for curve in curves], falling)


def _finite(curve: Curve, falling: bool) -> Curve:
    """A loss that ends in no number has diverged. Cut short, it could pass for one that was quick."""
    x, y = np.asarray(curve.x, dtype=float), np.asarray(curve.y, dtype=float)
    usable = np.abs(y) < _HUGE
    diverged = curve.diverged or bool(falling and len(y) and not usable[-1])
    order = np.flatnonzero(usable)[np.argsort(x[usable], kind="stable")]
    seconds = None if curve.seconds is None else np.asarray(curve.seconds, dtype=float)[order]
    return Curve(
        f"{curve.label} (diverged)" if diverged else curve.label, x[order], y[order], seconds, diverged
    )


def _to_json(curve: Curve, rank: int, timed: bool) -> dict[str, Any]:
    kept = thinned(curve.x, curve.y, _NAMED_POINTS if rank < NAMED_CURVES else _GREY_POINTS)

    def short(values: np.ndarray, digits: int) -> list[float]:
        return [float(f"{value:.{digits}g}") for value in values[kept]]

    return {
        "label": redact(curve.label),
        "x": [short(curve.x, 12), *([short(curve.seconds, 4)] if timed else [])],
        "y": short(curve.y, 6),
        "diverged": curve.diverged,
        **asdict(stroke_of(rank)),
    }
