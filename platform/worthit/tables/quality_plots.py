"""What held-out predictions show: a classifier's decisions and probabilities, or a regression's residuals."""

import numpy as np

from worthit.experiments import HeldOut
from worthit.reporting import Axis, Chart, Curve, Table

_MOST_ROWS, _MOST_POINTS = 50_000, 1000
_MOST_CLASSES, _MOST_CURVES = 12, 5


def classifier_figures(rows: HeldOut, chances: np.ndarray, positive: int = 1) -> dict[str, Chart]:
    """With more than two classes, the curves are of each of the commonest against the rest."""
    kept = np.arange(0, len(rows), len(rows) // _MOST_ROWS + 1)
    weights = np.ones(len(kept)) if rows.weights is None else rows.weights[kept]
    roc, precision, calibration, by_chance = [], [], [], []
    for index in [positive] if len(rows.classes) == 2 else _commonest(rows)[:_MOST_CURVES]:
        order = np.argsort(-chances[kept, index], kind="stable")
        chance, weight, is_own = chances[kept, index][order], weights[order], rows.truth[kept][order] == index
        if is_own.all() or not is_own.any():
            continue
        ends = np.flatnonzero(np.diff(chance, append=-1))
        ends = ends[np.unique(np.linspace(0, len(ends) - 1, _MOST_POINTS).astype(int))]
        hits, misses = np.cumsum(weight * is_own)[ends], np.cumsum(weight * ~is_own)[ends]
        label = f"class {rows.classes[index]}"
        roc.append(Curve(label, np.append(0, misses / misses[-1]), np.append(0, hits / hits[-1])))
        precision.append(Curve(label, hits / hits[-1], hits / (hits + misses)))
        predicted, observed = _calibration(chance, is_own, weight)
        calibration.append(Curve(label, predicted, observed, style="marked"))
        if len(rows.classes) == 2:
            by_chance = [Curve("", [0, 1], [hits[-1] / weight.sum()] * 2)]

    def chart(title: str, x: str, y: str, curves: list[Curve], guides: list[Curve]) -> Chart:
        return Chart(title, Axis(x, 0, 1), Axis(y, 0, 1), curves, guides, square=True)

    diagonal = [Curve("", [0, 1], [0, 1])]
    return {
        "roc": chart("ROC", "false positive rate", "true positive rate", roc, diagonal),
        "precision-recall": chart("Precision and recall", "recall", "precision", precision, by_chance),
        "calibration": chart("Calibration", "predicted probability", "observed share", calibration, diagonal),
    }


def confusion_table(rows: HeldOut, decided: np.ndarray) -> Table:
    """A row for each true class, and a column for each predicted one."""
    shown = np.sort(_commonest(rows)[:_MOST_CLASSES])
    names = [rows.classes[index] for index in shown] + ["others"] * (len(shown) < len(rows.classes))
    place, size = np.full(len(rows.classes), len(shown)), len(names)
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[rows.truth.astype(int)] * size + place[decided], minlength=size * size)
    counts = counts.reshape(size, size)
    right = np.round(100 * counts.diagonal() / counts.sum(axis=1).clip(1), 1)
    lines = [[name, share, *line] for name, share, line in zip(names, right, counts.tolist(), strict=True)]
    return Table(["true class", "% right", *(f"as {name}" for name in names)], lines)


def residuals_figures(rows: HeldOut, predictions: np.ndarray, target: str) -> dict[str, Chart]:
    residuals, axis = rows.truth - predictions, Axis("true − predicted")
    kept = np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS]
    parts = np.array_split(np.argsort(predictions), int(np.clip(len(rows) // 40, 1, 15)))
    means = np.array([[predictions[part].mean(), residuals[part].mean()] for part in parts])
    scatter = [Curve("mean", *means.T), Curve("rows", predictions[kept], residuals[kept], style="dots")]
    zero = Curve("", [predictions.min(), predictions.max()], [0, 0])
    low, high = np.quantile(residuals, [0.002, 0.998])
    room = 1e-9 * max(abs(low), abs(high), 1e-9)
    counts, edges = np.histogram(
        residuals.clip(low, high), int(np.clip(len(rows) ** 0.5, 5, 50)), (low - room, high + room)
    )
    histogram = Curve("", edges.repeat(2), np.pad(counts.repeat(2), 1))
    return {
        "residuals": Chart("Residuals by prediction", Axis(f"predicted {target}"), axis, scatter, [zero]),
        "residuals-histogram": Chart("Residuals", axis, Axis("rows"), [histogram]),
    }


def _commonest(rows: HeldOut) -> np.ndarray:
    return np.argsort(-np.bincount(rows.truth.astype(int), minlength=len(rows.classes)), kind="stable")


def _calibration(chance: np.ndarray, is_own: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Bins are narrow both where rows are many and where the probability changes fast. `chance` falls."""
    progress = (np.arange(len(chance)) / len(chance) + (chance[0] - chance) / (np.ptp(chance) or 1.0)) / 2
    bins = (progress * np.clip(len(chance) // 60, 2, 12)).astype(int)
    sums = np.array([np.bincount(bins, each) for each in (weight * chance, weight * is_own, weight)])
    filled = np.bincount(bins) >= min(5, len(chance))
    return sums[:2, filled] / sums[2, filled]
