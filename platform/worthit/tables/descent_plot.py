"""The paths of several optimizers over the contours of the cost, for a model with two weights."""

from collections.abc import Mapping

import numpy as np
from contourpy import contour_generator

from worthit.data import Dataset
from worthit.reporting import Axis, Chart, Curve
from worthit.tables.predictors import Weights
from worthit.training import History

_GRID = 40
_ROWS = 2000


def descent_figure(best: Weights, histories: Mapping[str, History], dataset: Dataset) -> Chart | None:
    """One feature is drawn against the intercept; two against each other, with the intercept at its best."""
    paths = {label: np.array(history.path)[:, :2] for label, history in histories.items() if history.path}
    if not paths or not 2 <= len(best.parameters) == dataset.train.n_features + 1 <= 3:
        return None
    # The view holds the points that are no worse than the start. A path that blows up or overshoots leaves it.
    costs_along = {label: np.array(histories[label].objective) for label in paths}
    sound = np.vstack([paths[label][costs <= costs[0]] for label, costs in costs_along.items()])
    low, high = sound.min(axis=0), sound.max(axis=0)
    centre, reach = (low + high) / 2, 0.85 * (high - low).max() or 1.0
    xs, ys = (np.linspace(middle - reach, middle + reach, _GRID) for middle in centre)
    source = best.model.prepare(dataset.train)
    rows, penalty = source.sample().spread(_ROWS), best.model.penalty(source) / source.total_weight
    grid = np.array([[[x, y, *best.parameters[2:]] for x in xs] for y in ys])
    losses = np.array([[best.model.loss(point, rows) for point in line] for line in grid])
    costs = losses / rows.total_weight + (penalty * grid**2).sum(axis=2) / 2

    labels = [*(f"weight of {name}" for name in dataset.features.names), "intercept"]
    contours = contour_generator(xs, ys, costs)
    levels = np.unique(np.quantile(costs, np.linspace(0.04, 1, 14) ** 2))
    guides = [Curve("", *np.array(line).T) for level in levels for line in contours.lines(level)]
    curves = [Curve(label, path[:, 0], path[:, 1], style="marked") for label, path in paths.items()]
    x, y = Axis(labels[0], xs[0], xs[-1]), Axis(labels[1], ys[0], ys[-1])
    return Chart("Descent over the cost's contours", x, y, curves, guides, square=True)
