"""The picture of a learning curve and its forecast."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from worthit.analysis.assessment import CurveEvidence
from worthit.reporting import COLOURS, add_legend, new_figure


def learning_curve_figure(curve: CurveEvidence, loss_name: str = "loss") -> Figure:
    """Both losses with their spread over the repeats, then the forecast with its interval."""
    figure, axes = new_figure("Learning curve", f"training {curve.unit}", loss_name)
    rows = [point.rows for point in curve.points]
    for side, colour, line in (("validation", COLOURS[0], "o-"), ("train", COLOURS[1], "s-")):
        loss = np.array([getattr(point, f"{side}_loss") for point in curve.points])
        spread = np.array([getattr(point, f"{side}_spread") for point in curve.points])
        if np.isfinite(loss).any():
            axes.plot(rows, loss, line, color=colour, markersize=4, label=f"{side} ± 1 s.d.")
            axes.fill_between(rows, loss - spread, loss + spread, color=colour, alpha=0.15, linewidth=0)

    farthest = max(2 * rows[-1], *(forecast.rows for forecast in curve.forecast))
    if curve.wanted and curve.wanted.rows:
        farthest = max(farthest, curve.wanted.rows)
    ahead = [curve.forecaster.at(round(size)) for size in np.geomspace(rows[-1], farthest, 40)]
    sizes, expected, low, high = np.array([(f.rows, f.loss, f.low, f.high) for f in ahead]).T
    axes.plot(sizes, expected, "--", color=COLOURS[2], label="forecast, 90% interval")
    axes.fill_between(sizes, low, high, color=COLOURS[2], alpha=0.15, linewidth=0)
    axes.plot([f.rows for f in curve.forecast], [f.loss for f in curve.forecast], "D", color=COLOURS[2], ms=5)
    if curve.wanted:
        axes.axhline(curve.wanted.loss, color=COLOURS[6], linestyle=":", linewidth=1.2, label="wanted")

    # The smallest subsets can be worse by orders of magnitude, and would flatten all the rest.
    later = curve.points[len(curve.points) // 2 :]
    ceiling = 1.6 * max(*(point.validation_loss for point in later), curve.wanted.loss if curve.wanted else 0)
    bottom, top = axes.get_ylim()
    if top > ceiling > 0:
        lowest = np.nanmin([low.min(), *(p.train_loss - p.train_spread for p in curve.points)])
        bottom, top = min(lowest, curve.wanted.loss if curve.wanted else lowest) - 0.03 * ceiling, ceiling
    axes.set_ylim(max(bottom, 0), top)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if farthest < 500 * rows[0] else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(
        EngFormatter(sep="") if top >= 1e4 else FuncFormatter(lambda y, _: f"{y:.6g}")
    )
    add_legend(axes)
    return figure
