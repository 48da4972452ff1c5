from dataclasses import dataclass
from typing import ClassVar

from worthit import InputError
from worthit.experiments import USUAL_FOLDS, Split, SplitInput, Splitter

# With fewer than this a fold, chance would leave some fold without a class, or without rows.
_FEW = 20


@dataclass(frozen=True)
class RandomSplitter(Splitter):
    """By a hash of each row's features, so that copies share a fold. A rare class is spread evenly over the folds."""

    name: ClassVar[str] = "random"

    def split(self, rows: SplitInput, folds: int, share: float | None = None) -> Split:
        import numpy as np

        from worthit_plugins.splitters.dealing import by_hash, in_turn

        if share:
            return Split(self.name, by_hash(rows.keys, folds, share), rows.keys)
        distinct = len(np.unique(rows.keys))
        if folds > distinct:
            raise InputError(f"{folds} folds need as many distinct rows, but there are {distinct}.")
        counts = np.bincount(rows.labels.astype(int)) if rows.n_classes else np.array([distinct])
        if min(distinct, counts[counts > 0].min()) >= _FEW * (folds or USUAL_FOLDS):
            return Split(self.name, by_hash(rows.keys, folds, None), rows.keys)
        return Split(self.name, in_turn(rows.keys, folds, rows.labels if rows.n_classes else None), rows.keys)
