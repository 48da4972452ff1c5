"""The points of a table's learning curve."""

import math

from worthit.data import Pool, TableFold
from worthit.errors import WorthitError
from worthit.experiments import Metric, Trial, TrialContext, UsualLoss, loss_left
from worthit.tables.learning import fit_fold
from worthit.tables.metrics import labels_in
from worthit.tables.model import TableModel

_MOST_TRAINING_ROWS = 20_000


def subset_losses(
    trial: Trial, pool: Pool, epochs: int | None, rows: int, repeat: int, metric: Metric | None = None
) -> tuple[float, float]:
    """The `fold_losses` after training on this many rows."""
    fold = pool.fold(rows, repeat)
    context = TrialContext((pool.seed + repeat // len(pool.dataset.folds)) % 2**32)
    fitted = fit_fold(trial, pool.dataset, fold, context, name="subset", epochs=epochs)
    if fitted.diverged:
        raise WorthitError("training diverged")
    return fold_losses(fitted.model, fold, metric)


def fold_losses(model: TableModel, fold: TableFold, metric: Metric | None = None) -> tuple[float, float]:
    """The training and validation loss, by default the usual one in the target's units."""
    metric, training = metric or UsualLoss(), fold.training_cells
    sides = training.gather_every(math.ceil(training.height / _MOST_TRAINING_ROWS)), fold.held_out.cells
    train, validation = (
        metric.score(labels_in(fold, cells), model.estimates(cells), fold.encoder.plan.weights(cells))
        for cells in sides
    )
    return loss_left(metric, train), loss_left(metric, validation)
