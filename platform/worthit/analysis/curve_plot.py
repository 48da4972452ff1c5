"""The chart of a learning curve and its forecast."""

import numpy as np

from worthit.analysis.assessment import CurveEvidence
from worthit.reporting import Axis, Chart, Curve


def learning_curve_figure(curve: CurveEvidence, loss_name: str = "loss") -> Chart:
    """Both losses with their spread over the repeats, then the forecast with its interval."""
    rows, curves = [point.rows for point in curve.points], []
    for side in ("validation", "train"):
        loss = np.array([getattr(point, f"{side}_loss") for point in curve.points])
        spread = np.nan_to_num([getattr(point, f"{side}_spread") for point in curve.points])
        curves.append(
            Curve(f"{side} ± 1 s.d.", rows, loss, style="marked", band=[loss - spread, loss + spread])
        )
    named = [forecast.rows for forecast in curve.forecast]
    farthest = max(2 * rows[-1], *named, (curve.wanted and curve.wanted.rows) or 0)
    ahead = map(curve.forecaster.at, sorted({*named, *map(round, np.geomspace(rows[-1], farthest, 20))}))
    sizes, expected, low, high = np.array([(f.rows, f.loss, f.low, f.high) for f in ahead]).T
    curves.append(Curve("forecast, 90% interval", sizes, expected, band=[low, high]))

    wanted = [curve.wanted.loss] if curve.wanted else []
    heights = np.concatenate([wanted, *(np.ravel(one.band) for one in curves)])
    # The smallest subsets can be worse by orders of magnitude, and would flatten all the rest.
    ceiling = 1.6 * max([*curves[0].y[len(rows) // 2 :], *wanted])
    y = Axis(loss_name, max(np.nanmin(heights), 0), min(np.nanmax(heights), ceiling))
    guides = [Curve("wanted", [rows[0], farthest], [loss, loss]) for loss in wanted]
    return Chart("Learning curve", Axis(f"training {curve.unit}", log=True), y, curves, guides)
