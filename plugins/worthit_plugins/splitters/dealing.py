"""From a hash for each row to folds. Rows with equal hashes always share a fold."""

import numpy as np

from worthit.experiments import USUAL_FOLDS, Fold

_HASHES = 2**32


def by_hash(hashes: np.ndarray, folds: int, share: float | None) -> list[Fold]:
    """A row's fold follows from its own hash alone, so it is the same when other rows come and go."""
    if share:
        lowest = (hashes < int(share * _HASHES)) | (hashes == hashes.min())
        return _folds([lowest & (hashes < hashes.max())])
    count = folds or USUAL_FOLDS
    return _numbered(hashes.astype(np.int64) * count // _HASHES, count)


def in_turn(hashes: np.ndarray, folds: int, strata: np.ndarray | None = None) -> list[Fold]:
    """Deals the distinct hashes like cards, one stratum after another, so that every fold gets its share of each."""
    _, first, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    place = np.arange(len(first))
    if strata is not None:
        place[np.argsort(strata[first], kind="stable")] = place.copy()
    count = folds or USUAL_FOLDS
    return _numbered(place[distinct] % count, count)


def _numbered(numbers: np.ndarray, count: int) -> list[Fold]:
    # The lowest hashes come last, so the fold that gives the curves is the one that a single holdout would be.
    return _folds([numbers == number for number in reversed(range(count))])


def _folds(tests: list[np.ndarray]) -> list[Fold]:
    return [Fold(~test, test) for test in tests if test.any() and not test.all()]
