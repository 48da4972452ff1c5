"""A small, fast model that shows whether a split changes the score: one effect for each bin of each column."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from worthit.data import as_ranks
from worthit.experiments import Fold, SplitInput

_SWEEPS, _RATE = 3, 0.6
# In rows: how many it takes for a bin's effect to count half.
_PRIOR, _CANDIDATE_PRIOR = 20.0, 3.0
_TIME_BINS, _STRETCHES, _MOST_SLOPES = 100, 8, 12
_MOST_COLUMNS, _MOST_CLASSES = 100, 4
_DAY = 86_400


class Probe:
    """It is given the model's inputs, and the `candidate` column in full, so that it can memorise what that tells."""

    def __init__(self, rows: SplitInput, candidate: str, is_time: bool) -> None:
        bins = int(np.clip(len(rows) ** (1 / 3), 3, 24))
        self.columns: list[tuple[np.ndarray, bool, float]] = []
        for name in [name for name in rows.inputs if name != candidate][:_MOST_COLUMNS]:
            self._add(rows.cells.get_column(name), rows.kinds[name], bins, _PRIOR)
        self.others = len(self.columns)
        kind = rows.kinds[candidate] if is_time else "category"
        self._add(
            rows.cells.get_column(candidate), kind, min(_TIME_BINS, len(rows) // 20 + 3), _CANDIDATE_PRIOR
        )
        if rows.n_classes:
            commonest = np.argsort(-np.bincount(rows.labels.astype(int)))[
                : min(_MOST_CLASSES, rows.n_classes - 1)
            ]
            self.targets = (rows.labels == commonest[:, None]).astype(float)
        else:
            # A few wild values would decide every comparison.
            self.targets = rows.labels.clip(*np.quantile(rows.labels, [0.002, 0.998]))[None]

    def squared_errors(self, folds: Sequence[Fold]) -> np.ndarray:
        """For each row, or NaN if no fold scores it."""
        return np.square(self._errors(folds, self.columns)).sum(axis=0)

    def drift(self, folds: Sequence[Fold]) -> tuple[float, float]:
        """The share of the error that the level and the slopes explain by moving over time, and its variance.

        It is a chi-squared test on the errors of a model that is not told the time. Unlike a few forward folds, it
        draws on all the rows, so it also sees a drift that happens to rest in the last stretches.
        """
        errors, times = self._errors(folds, self.columns[: self.others])[0], self.columns[self.others][0]
        stretch = times * _STRETCHES // (times.max() + 1)
        numbers = [codes - codes.mean() for codes, is_ordered, _ in self.columns[: self.others] if is_ordered]
        excess, freedom = 0.0, 0
        for factor in (1, *numbers[:_MOST_SLOPES]):
            terms = errors * factor - np.mean(errors * factor)
            sums, squares = np.bincount(stretch, terms), np.bincount(stretch, terms**2)
            count = max(int(np.count_nonzero(squares)) - 1, 0)
            excess += float(np.sum(sums**2 / squares.clip(1e-300))) - count
            freedom += count
        return excess / len(errors), 2 * freedom / len(errors) ** 2

    def _errors(self, folds: Sequence[Fold], given: Sequence[tuple[np.ndarray, bool, float]]) -> np.ndarray:
        errors = np.full(self.targets.shape, np.nan)
        for fold in folds:
            rows = np.flatnonzero(fold.train), np.flatnonzero(fold.test)
            columns = [_sides(codes, is_ordered, prior, rows) for codes, is_ordered, prior in given]
            errors[:, rows[1]] = [_residuals(y.take(rows[0]), y.take(rows[1]), columns) for y in self.targets]
        return errors

    def _add(self, cells: pl.Series, kind: str, bins: int, prior: float) -> None:
        if kind == "category":
            self.columns.append((np.nan_to_num(as_ranks(cells)).astype(np.intp), False, prior))
        elif kind in ("number", "date") and cells.count():
            values, known = cells.to_numpy(), cells.drop_nulls().to_numpy()
            edges = np.unique(np.quantile(known[:: len(known) // 2000 + 1], np.linspace(0, 1, bins + 1)))
            self.columns.append((np.where(np.isnan(values), 0, 1 + edges.searchsorted(values)), True, prior))
            if kind == "date":
                days = np.nan_to_num(values) / _DAY
                for part in (days % 7, days % 365.2425 / 30.44, days % 1 * 24):
                    self.columns.append((part.astype(np.intp), False, _PRIOR))


def _sides(
    codes: np.ndarray, is_ordered: bool, prior: float, rows: Sequence[np.ndarray]
) -> tuple[np.ndarray, ...]:
    train, test = map(codes.take, rows)
    if is_ordered:
        # Past the last bin that training has, its effect holds.
        test = np.minimum(test, train.max())
    return train, test, _RATE / (np.bincount(train, minlength=codes.max() + 1) + prior)


def _residuals(trained: np.ndarray, tested: np.ndarray, columns: list[tuple[np.ndarray, ...]]) -> np.ndarray:
    left, unexplained = trained - trained.mean(), tested - trained.mean()
    for _ in range(_SWEEPS):
        for train, test, shrinkage in columns:
            effects = np.bincount(train, left, len(shrinkage)) * shrinkage
            left -= effects.take(train)
            unexplained -= effects.take(test)
    return unexplained
