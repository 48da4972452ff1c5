"""The rows on which every trial of a run is scored."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

# Units are pooled into this many blocks, which bounds the work of an interval however many rows there are.
_BLOCKS = 50
# Neighbouring times are alike, so their blocks are fewer and longer.
_TIME_BLOCKS = 20


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One entry for each scored row, in the order of a trial's predictions.

    `baseline` is what a model that ignores the features predicts. `units` and `ordered` are as in `Split`; with no
    units, every row is independent. `folds` numbers the fold that scored each row. `in_sample` says that nothing was
    held out, so that these are the training rows: they rank trials, and estimate nothing.
    """

    truth: np.ndarray
    baseline: np.ndarray
    weights: np.ndarray | None = None
    units: np.ndarray | None = None
    folds: np.ndarray | None = None
    ordered: bool = False
    classes: tuple[str, ...] = ()
    in_sample: bool = False
    # The share by which the score may be expected to move in periods that no fold scored.
    unscored_spread: float = 0.0
    # What sentences call the rows, and the baseline.
    noun: str = "rows"
    baseline_name: str = "the baseline"

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: np.ndarray) -> "HeldOut":
        arrays = {name: getattr(self, name) for name in ("truth", "baseline", "weights", "units", "folds")}
        return replace(self, **{name: array[rows] for name, array in arrays.items() if array is not None})

    @cached_property
    def n_folds(self) -> int:
        return 1 if self.folds is None else int(np.count_nonzero(np.bincount(self.folds)))

    @cached_property
    def blocks(self) -> np.ndarray:
        """For each row, the number of the block with which it is resampled."""
        unit = np.arange(len(self)) if self.units is None else np.unique(self.units, return_inverse=True)[1]
        if self.ordered:
            counts = np.bincount(unit)
            block = (np.cumsum(counts) - counts) * _TIME_BLOCKS // len(self)
        else:
            block = np.random.default_rng(0).permutation(unit.max() + 1) % _BLOCKS
        return np.unique(block, return_inverse=True)[1][unit]
