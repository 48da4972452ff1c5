"""One point of a table's learning curve."""

from worthit import analysis, training
from worthit.data import Pool
from worthit.errors import WorthitError
from worthit.tables.trial import Settings, Trial


def subset_losses(
    trial: Trial, pool: Pool, settings: Settings, rows: int, repeat: int
) -> tuple[float, float]:
    """The training and validation loss, in the target's units, after training on this many rows."""
    train, validation = pool.sources(rows, repeat)
    seed = (settings.seed + repeat) % 2**32
    if trial.optimizer is None:
        estimator = trial.model.fit(train, seed=seed, offset=pool.dataset.target.mean, curves=False)
        losses = [
            analysis.mean_loss(side.batch, estimator.predict(side.batch.X)) for side in (train, validation)
        ]
    else:
        stops_early = validation if trial.optimizer.patience else None
        fitted = training.fit(
            trial.model, trial.optimizer, train, stops_early, epochs=settings.epochs, seed=seed, curves=False
        )
        if fitted.history.stopped == "diverged":
            raise WorthitError("training diverged")
        batches = [trial.model.prepare(train).batch, validation.batch]
        losses = [trial.model.loss(fitted.parameters, batch) / batch.total_weight for batch in batches]
    return losses[0] * train.loss_scale, losses[1] * train.loss_scale
