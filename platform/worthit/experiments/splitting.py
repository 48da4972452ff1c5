"""The contract of a `splitter` plugin: from rows, with their times and groups, to folds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from worthit.errors import InputError, unknown
from worthit.findings import Finding

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

USUAL_FOLDS, MAX_FOLDS = 5, 50


@dataclass(frozen=True, eq=False)
class SplitInput:
    """The rows to split.

    `cells` has every column but the target, parsed: a `number` or `date` (in seconds) as floats, and a `category` or
    `text` as strings. `kinds` says which each is, and `inputs` which of them a model is given. `keys` is a 32-bit hash
    of each row's features, never of its label. `labels` are numbers, or with `n_classes` above 0 class indices.
    """

    cells: pl.DataFrame
    kinds: Mapping[str, str]
    inputs: Sequence[str]
    keys: np.ndarray
    labels: np.ndarray
    n_classes: int = 0
    seed: int = 0

    def __len__(self) -> int:
        return len(self.keys)

    def column(self, name: str) -> str:
        """The column that a user means by this name, in any letter case."""
        for column in sorted(self.kinds, key=lambda column: column != name):
            if column.casefold() == name.casefold():
                return column
        raise unknown("column to split by", name, self.kinds)

    def take(self, mask: np.ndarray) -> SplitInput:
        return replace(self, cells=self.cells.filter(mask), keys=self.keys[mask], labels=self.labels[mask])


@dataclass(frozen=True, eq=False)
class Fold:
    """Two masks over the rows: those to train on, and those to score."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Split:
    """Folds, no two of which score the same row. Curves and verdicts come from the last.

    Rows with equal `units` are not independent, and intervals resample them together. If the split is `ordered`, the
    units are times, and neighbouring ones stay together too. `reason` is one line on why this split was taken.
    """

    name: str
    folds: Sequence[Fold]
    units: np.ndarray
    column: str | None = None
    ordered: bool = False
    reason: str = ""
    findings: Sequence[Finding] = ()

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "column": self.column, "folds": len(self.folds), "reason": self.reason}

    def __str__(self) -> str:
        if self.name in ("file", "none"):
            return "the validation data" if self.name == "file" else "the training rows"
        count = f"{len(self.folds)} folds" if len(self.folds) > 1 else "one holdout"
        by = "at random" if self.name == "random" else f"by {self.name}"
        return f"{count}, split {by}" + (f" ({self.column})" if self.column else "")

    def within(self, train: np.ndarray, share: float = 0.15) -> np.ndarray:
        """Which of these training rows to set aside for early stopping: whole units, and the latest if ordered."""
        import numpy as np

        distinct, unit = np.unique(self.units[train], return_inverse=True)
        if not self.ordered:
            unit = np.random.default_rng(0).permutation(len(distinct))[unit]
        return unit > min(np.quantile(unit, 1 - share, method="lower"), len(distinct) - 2)


class Splitter(ABC):
    """A `splitter` plugin."""

    name: ClassVar[str]

    @abstractmethod
    def split(self, rows: SplitInput, folds: int, share: float | None = None) -> Split:
        """`folds` folds or, given a `share`, one that holds out about that share of the rows.

        With `folds` 0 the number is the splitter's to choose: five, or fewer if the rows allow no more. It raises an
        InputError if the rows cannot be split as asked.
        """


def make_split(splitter: Splitter, rows: SplitInput, folds: int, share: float | None) -> Split:
    """The splitter's folds, after checking that they can be trusted."""
    import numpy as np

    split = splitter.split(rows, folds, share)
    masks = [mask for fold in split.folds for mask in (fold.train, fold.test)]
    if not masks or any(np.shape(each) != (len(rows),) for each in (*masks, split.units)):
        problem = "must give at least one fold, and masks and units with one entry a row"
    elif any(mask.dtype != bool or not mask.any() for mask in masks):
        problem = "must give boolean masks, with rows on both sides of every fold"
    elif any((fold.train & fold.test).any() for fold in split.folds):
        problem = "trains on rows that the same fold scores"
    elif sum(fold.test.astype(np.int8) for fold in split.folds).max() > 1:  # type: ignore[union-attr]
        problem = "scores a row in two folds"
    else:
        return split
    raise InputError(f"The splitter {splitter.name} {problem}.")
