"""Progressive metrics over a stream, and how well its probabilities hold."""

from collections.abc import Sequence

from worthit.online.windows import PREDICTORS, Window, curves_of
from worthit.reporting import Axis, Chart, Curve, Report, curves_figure

_TITLES = {"log_loss": "Log-loss", "accuracy": "Accuracy", "loss": "Loss", "mae": "Mean absolute error"}
_POINTS = 60


def add_stream_plots(report: Report, windows: Sequence[Window], classifying: bool) -> None:
    """Each metric beside its baselines, and for a classifier the calibration."""
    step = max(1, round(len(windows) / _POINTS))
    merged = [Window.joined(windows[start : start + step]) for start in range(0, len(windows), step)]
    # A short last window is mostly noise.
    if len(merged) > 1 and 2 * merged[-1].sums["events"] < merged[-2].sums["events"]:
        merged[-2:] = [Window.joined(merged[-2:])]
    points = curves_of(merged, classifying)
    if not any(len(steps) > 1 for steps, _ in points.values()):
        return
    for metric in [name for name in points if name in _TITLES]:
        curves = [
            Curve(label, *points[key + metric]) for key, label in PREDICTORS.items() if key + metric in points
        ]
        title = f"{_TITLES[metric]} before learning each event"
        report.add_figure(metric, curves_figure(title, "Events", _TITLES[metric], curves, falling=False))
    if classifying:
        _add_calibration(report, Window.joined(windows[len(windows) // 2 :]))


def _add_calibration(report: Report, window: Window) -> None:
    counts = window.sums["bin_events"]
    filled = counts >= 10
    predicted, happened = (
        window.sums[name][filled] / counts[filled] for name in ("bin_predicted", "bin_happened")
    )
    x, y = Axis("predicted probability", 0, 1), Axis("share that happened", 0, 1)
    curve, diagonal = Curve("", predicted, happened, style="marked"), Curve("", [0, 1], [0, 1])
    figure = Chart("Calibration over the later events", x, y, [curve], [diagonal], square=True)
    report.add_figure(
        "calibration", figure, "Points on the diagonal are probabilities that can be taken as they are."
    )
