"""The rounds of an outside estimator that boosts: its predictions after each, and stopping it early."""

from collections.abc import Iterable, Iterator
from typing import Any

from worthit.analysis import own_loss


def is_lightgbm(estimator: Any) -> bool:
    return any(base.__module__.startswith("lightgbm.") for base in type(estimator).__mro__)


def has_stages(estimator: Any) -> bool:
    return hasattr(estimator, "staged_predict") or is_lightgbm(estimator)


def stages(estimator: Any, X: Any, rounds: Iterable[int], classifies: bool) -> Iterator[Any]:
    """Its output after each of these numbers of rounds."""
    if is_lightgbm(estimator):
        predict = estimator.predict_proba if classifies else estimator.predict
        return (predict(X, num_iteration=done) for done in rounds)
    staged, wanted = estimator.staged_predict_proba if classifies else estimator.staged_predict, set(rounds)
    return (output for done, output in enumerate(staged(X), 1) if done in wanted)


def best_rounds(
    estimator: Any, train: tuple[Any, ...], aside: tuple[Any, ...], patience: int, metric: Any
) -> int:
    """Fits it, and gives the round after which `patience` more brought nothing. Each side is X, y and weights."""
    (X, y, weights), (other_X, other_y, other_weights) = train, aside
    weighting = {} if weights is None else {"sample_weight": weights}
    if is_lightgbm(estimator):
        import lightgbm

        watching = {"eval_X": other_X, "eval_y": other_y, "eval_sample_weight": [other_weights]}
        estimator.fit(
            X, y, **weighting, **watching, callbacks=[lightgbm.early_stopping(patience, verbose=False)]
        )
        return int(estimator.best_iteration_ or estimator.n_iter_)
    estimator.fit(X, y, **weighting)
    best, lowest = 0, float("inf")
    staged = getattr(estimator, "staged_predict_proba", estimator.staged_predict)
    truth = estimator.classes_.searchsorted(other_y) if hasattr(estimator, "classes_") else other_y
    for done, output in enumerate(staged(other_X), 1):
        if (loss := own_loss(metric, truth, output, other_weights)) < lowest:
            best, lowest = done, loss
        elif done - best >= patience:
            break
    return max(best, 1)
