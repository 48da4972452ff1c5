"""The plots of held-out predictions: a classifier's decisions and probabilities, or a regression's residuals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from worthit.experiments import HeldOut
from worthit.reporting import COLOURS, plain, short_number, style_axes

_MOST_ROWS, _MOST_POINTS = 50_000, 2000
_MOST_CLASSES, _MOST_CURVES = 12, 5
_GUIDE: dict[str, Any] = {"color": "#9aa0a6", "linewidth": 0.9, "linestyle": "--"}


def classifier_figure(rows: HeldOut, chances: np.ndarray, decided: np.ndarray, positive: int = 1) -> Figure:
    """With more than two classes, the curves are of each of the commonest against the rest."""
    titles = [
        ("Confusion matrix", "predicted", "true"),
        ("ROC", "false positive rate", "true positive rate"),
        ("Precision and recall", "recall", "precision"),
        ("Calibration", "predicted probability", "observed share"),
    ]
    figure, (confusion, roc, precision, calibration) = new_panels(titles, size=(9, 7.4), left=0.14)
    truth = rows.truth.astype(int)
    commonest = np.argsort(-np.bincount(truth, minlength=len(rows.classes)), kind="stable")
    _draw_confusion(confusion, truth, decided, rows.classes, np.sort(commonest[:_MOST_CLASSES]))
    kept = np.arange(0, len(rows), len(rows) // _MOST_ROWS + 1)
    weights = np.ones(len(kept)) if rows.weights is None else rows.weights[kept]
    for colour, index in zip(
        COLOURS, [positive] if len(rows.classes) == 2 else commonest[:_MOST_CURVES], strict=False
    ):
        order = np.argsort(-chances[kept, index], kind="stable")
        chance, weight, is_own = chances[kept, index][order], weights[order], truth[kept][order] == index
        if is_own.all() or not is_own.any():
            continue
        ends = np.flatnonzero(np.diff(chance, append=-1))
        ends = ends[np.unique(np.linspace(0, len(ends) - 1, _MOST_POINTS).astype(int))]
        hits, misses = np.cumsum(weight * is_own)[ends], np.cumsum(weight * ~is_own)[ends]
        label = plain(rows.classes[index], 24)
        roc.plot(np.append(0, misses / misses[-1]), np.append(0, hits / hits[-1]), color=colour, label=label)
        precision.plot(hits / hits[-1], hits / (hits + misses), color=colour)
        if len(rows.classes) == 2:
            precision.axhline(hits[-1] / weight.sum(), **_GUIDE)
        calibration.plot(*_calibration(chance, is_own, weight), color=colour, marker="o", markersize=3.5)
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], **_GUIDE)
    for axes in (roc, precision, calibration):
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    if roc.get_legend_handles_labels()[0]:
        roc.legend(loc="lower right", frameon=False, fontsize=8.5)
    return figure


def residuals_figure(rows: HeldOut, predictions: np.ndarray, target: str) -> Figure:
    titles = [
        ("Residuals by prediction", f"predicted {plain(target, 32)}", "true − predicted"),
        ("Residuals", "true − predicted", "rows"),
    ]
    figure, (scatter, histogram) = new_panels(titles, size=(9.4, 3.8), left=0.11)
    residuals = rows.truth - predictions
    kept = np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS]
    scatter.plot(predictions[kept], residuals[kept], ".", color=COLOURS[0], markersize=3, alpha=0.45)
    scatter.axhline(0, **_GUIDE)
    parts = np.array_split(np.argsort(predictions), int(np.clip(len(rows) // 40, 1, 15)))
    means = np.array([[predictions[part].mean(), residuals[part].mean()] for part in parts])
    scatter.plot(*means.T, color=COLOURS[1], linewidth=1.8)
    low, high = np.quantile(residuals, [0.002, 0.998])
    room = 1e-9 * max(abs(low), abs(high), 1e-9)
    counts, edges = np.histogram(
        residuals.clip(low, high), int(np.clip(len(rows) ** 0.5, 5, 50)), (low - room, high + room)
    )
    histogram.stairs(counts, edges, fill=True, color=COLOURS[0])
    histogram.axvline(0, **_GUIDE)
    for axes in (scatter, histogram):
        axes.locator_params(nbins=5)
        axes.xaxis.set_major_formatter(short_number)
        axes.yaxis.set_major_formatter(short_number)
    return figure


def new_panels(
    titles: list[tuple[str, str, str]], size: tuple[float, float], left: float = 0.1
) -> tuple[Figure, list[Axes]]:
    """Two to a line, with fixed margins: working them out would take longer than the drawing."""
    figure = Figure(figsize=size, dpi=100)
    margins = {"left": left, "right": 0.97, "top": 1 - 0.35 / size[1], "bottom": 0.55 / size[1]}
    panels = list(
        figure.subplots(len(titles) // 2, 2, gridspec_kw={**margins, "wspace": 0.34, "hspace": 0.42}).flat
    )
    for axes, labels in zip(panels, titles, strict=True):
        style_axes(axes, *labels)
    return figure, panels


def _draw_confusion(
    axes: Axes, truth: np.ndarray, decided: np.ndarray, classes: tuple[str, ...], shown: np.ndarray
) -> None:
    names = [plain(classes[index], 12) for index in shown] + ["others"] * (len(shown) < len(classes))
    place, size = np.full(len(classes), len(shown)), len(names)
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[truth] * size + place[decided], minlength=size * size).reshape(size, size)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.pcolormesh(*[np.arange(size)] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        if count or size <= 4:
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(
                column,
                row,
                f"{count:,}",
                ha="center",
                va="center",
                color=colour,
                fontsize=10 if size <= 5 else 6,
            )
    is_crowded = sum(map(len, names)) > 36
    axes.set_xticks(
        range(size), names, rotation=30 * is_crowded, ha="right" if is_crowded else "center", fontsize=8
    )
    axes.set_yticks(range(size), names, fontsize=8)
    axes.invert_yaxis()
    axes.grid(False)


def _calibration(chance: np.ndarray, is_own: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Bins are narrow both where rows are many and where the probability changes fast. `chance` falls."""
    progress = (np.arange(len(chance)) / len(chance) + (chance[0] - chance) / (np.ptp(chance) or 1.0)) / 2
    bins = (progress * np.clip(len(chance) // 60, 2, 12)).astype(int)
    sums = np.array([np.bincount(bins, each) for each in (weight * chance, weight * is_own, weight)])
    filled = np.bincount(bins) >= min(5, len(chance))
    return sums[:2, filled] / sums[2, filled]
