"""One point of a table's learning curve."""

from statistics import fmean

from worthit.analysis import own_loss
from worthit.data import Pool
from worthit.errors import WorthitError
from worthit.experiments import Trial, TrialContext
from worthit.tables.learning import fit_fold
from worthit.tables.metrics import held_out_of, labels_in, mean_loss


def subset_losses(
    trial: Trial, pool: Pool, epochs: int | None, rows: int, repeat: int
) -> tuple[float, float]:
    """The training and validation loss, in the target's units, after training on this many rows."""
    fold = pool.fold(rows, repeat)
    context = TrialContext((pool.seed + repeat) % 2**32)
    fitted = fit_fold(trial, pool.dataset, fold, context, name="subset", epochs=epochs)
    if fitted.diverged:
        raise WorthitError("training diverged")
    train, validation = (
        own_loss(
            None, labels_in(fold, cells), fitted.model.estimates(cells), fold.encoder.plan.weights(cells)
        )
        for cells in (fold.training_cells, fold.held_out.cells)
    )
    return train, validation


def pool_baseline(pool: Pool, repeats: int) -> float:
    """The loss of the model that ignores the features, on the validation rows of these repeats."""
    rows, folds = held_out_of(pool.dataset), len(pool.dataset.folds)
    parts = [
        rows if folds == 1 else rows.take(rows.folds == folds - 1 - repeat % folds)
        for repeat in range(repeats)
    ]
    return fmean(mean_loss(part, part.baseline) for part in parts)
