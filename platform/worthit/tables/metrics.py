"""A table's held-out rows, and the measures of quality that stand beside the one that ranks its trials."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from worthit import registry
from worthit.analysis import guesses, row_losses
from worthit.data import Dataset, TableFold
from worthit.experiments import HeldOut, MeanMetric, Metric
from worthit.findings import Finding
from worthit.training import Batch

_STRETCHES = 4
# Under a split by time, a fold counts this much beside the next, since the rows to come are most like the latest.
_RECENCY = 0.7
# With fewer of a class, an AUC or a recall is unsure by ten points or more.
_FEW_OF_A_CLASS = 30


def scored_cells(fold: TableFold) -> pl.DataFrame:
    """The fold's held-out rows, or if it has none, its training rows."""
    return fold.held_out.cells if fold.held_out.cells.height else fold.training_cells


def labels_in(fold: TableFold, cells: pl.DataFrame) -> np.ndarray:
    """Class indices, or numbers in the target's units."""
    target = fold.encoder.target
    column = cells.get_column(target.name)
    return target.to_model(column) if target.classes else column.cast(pl.Float64).to_numpy()


def held_out_of(dataset: Dataset, class_weighted: bool = True) -> HeldOut:
    """Class weights set the price of a mistake. Without them, the rows count as they are."""
    truth, baseline, weights = [], [], []
    for fold in dataset.folds:
        cells, training = scored_cells(fold), fold.encoder.plan.outcomes(fold.training)
        plan = fold.encoder.plan if class_weighted else dataset.recipe.plan
        known = Batch(None, labels_in(fold, training), plan.weights(training))
        truth.append(labels_in(fold, cells))
        baseline.append(guesses(known, cells.height, len(dataset.classes)))
        weights.append(plan.weights(cells))
    in_sample = not dataset.folds[-1].held_out.cells.height
    units = None if in_sample else np.concatenate([fold.units for fold in dataset.folds])
    folds = np.repeat(np.arange(len(truth)), list(map(len, truth)))
    counts, spread = _joined(weights), 0.0
    if units is not None and dataset.split.ordered:
        spread = _unscored_spread(dataset, units.min())
        if len(truth) > 1:
            counts = (1 if counts is None else counts) * _RECENCY ** (folds.max() - folds)
        else:
            # One holdout still shows how the score moves from one stretch to the next.
            folds = np.quantile(units, np.arange(1, _STRETCHES) / _STRETCHES).searchsorted(units)
    return HeldOut(
        np.concatenate(truth),
        np.concatenate(baseline),
        counts,
        units,
        folds,
        dataset.split.ordered,
        dataset.classes,
        in_sample,
        spread,
    )


def mean_loss(rows: HeldOut, predictions: np.ndarray) -> float:
    """Half the mean squared error, or the mean log-loss."""
    return float(np.average(row_losses(rows.truth, predictions), weights=rows.weights))


@np.errstate(all="ignore")
def quality(rows: HeldOut, predictions: np.ndarray) -> dict[str, float]:
    """RMSE, MAE and R² for numbers. For classes accuracy, and with two of them the area under the ROC curve."""
    names = ("rmse", "mae") if not rows.classes else ("accuracy", "auc")[: 1 + (len(rows.classes) == 2)]
    usable = {plugin.name: plugin.cls for plugin in registry.available("metric")}
    metrics = {
        name: usable[name]().score(rows.truth, predictions, rows.weights) for name in names if name in usable
    }
    if not rows.classes:
        spread = mean_loss(rows, np.full(len(rows), np.average(rows.truth, weights=rows.weights)))
        metrics["r2"] = 1 - mean_loss(rows, predictions) / spread if spread else np.nan
    return {name: value for name, value in metrics.items() if np.isfinite(value)}


def few_of_a_class(rows: HeldOut, target: str) -> list[Finding]:
    if len(rows.classes) != 2 or rows.in_sample:
        return []
    counts = np.bincount(rows.truth.astype(int), minlength=2)
    if counts.min() >= _FEW_OF_A_CLASS:
        return []
    message = (
        f"Only {counts.min():,} of the {len(rows):,} scored rows have {rows.classes[counts.argmin()]!r} in "
        f"{target!r}, which is too few for the scores or their order to be trusted."
    )
    action = f"Collect more rows of that class: at least {_FEW_OF_A_CLASS}, and better 100."
    return [Finding("few-positives", message, action, {"rows": int(counts.min())})]


def _unscored_spread(dataset: Dataset, first_scored: float) -> float:
    """How far the target's own spread, in the periods before the first that is scored, lies outside that of the rest.

    A hotel's summer may be in the training rows alone. No fold then shows that its prices are harder to predict.
    """
    times = dataset.cells.get_column(str(dataset.split.column)).to_numpy()
    labels = labels_in(dataset.folds[-1], dataset.cells)
    order = np.argsort(times)[: np.count_nonzero(~np.isnan(times))]
    if dataset.classes or len(order) < 1000:
        return 0.0
    stretches = np.array_split(order, 10)
    spreads = np.log([np.abs(labels[rows] - labels[rows].mean()).mean() + 1e-300 for rows in stretches])
    scored = np.array([times[rows[-1]] >= first_scored for rows in stretches])
    # The spread of a table that simply grows was smaller before, which foretells nothing.
    return float(np.clip(spreads[~scored].max(initial=-np.inf) - spreads[scored].max(), 0, 2) / 2)


def _joined(weights: Sequence[np.ndarray | None]) -> np.ndarray | None:
    given = [each for each in weights if each is not None]
    return np.concatenate(given) if given else None


def objective_of(metric: Metric, has_classes: object) -> Metric | None:
    """What blends and explanations go by. Classes go by the log-loss, since counts of mistakes are too coarse."""
    return metric if not has_classes and isinstance(metric, MeanMetric) and metric.name != "rmse" else None
