"""One point of a table's learning curve."""

from statistics import fmean

from worthit import analysis, training
from worthit.data import Pool
from worthit.errors import WorthitError
from worthit.tables.model import Predictor, Weights
from worthit.tables.trial import Settings, Trial


def subset_losses(
    trial: Trial, pool: Pool, settings: Settings, rows: int, repeat: int
) -> tuple[float, float]:
    """The training and validation loss, in the target's units, after training on this many rows."""
    train, validation = pool.sources(rows, repeat)
    seed = (settings.seed + repeat) % 2**32
    predictor: Predictor
    if trial.optimizer is None:
        predictor = trial.model.fit(train, seed=seed, labels=pool.encoder.target.classes, curves=False)
    else:
        stops_early = validation if trial.optimizer.patience else None
        fitted = training.fit(
            trial.model, trial.optimizer, train, stops_early, epochs=settings.epochs, seed=seed, curves=False
        )
        if fitted.history.stopped == "diverged":
            raise WorthitError("training diverged")
        predictor = Weights.of(trial.model, fitted.parameters, train)
    losses = [analysis.mean_loss(side.batch, predictor.predict(side.batch.X)) for side in (train, validation)]
    return losses[0] * train.loss_scale, losses[1] * train.loss_scale


def pool_baseline(pool: Pool, repeats: int) -> float:
    """The loss of the model that ignores the features, on the validation rows of these repeats."""
    losses = [
        analysis.guessing_loss(*pool.targets(repeat), len(pool.encoder.target.classes))
        for repeat in range(repeats)
    ]
    return fmean(losses) * pool.encoder.target.scale**2
