"""A splitter for worthit. It chooses the rows on which trials are scored."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from worthit import InputError, hookimpl, option
from worthit.experiments import USUAL_FOLDS, Fold, Split, SplitInput, Splitter

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin(Splitter):
    """Keeps neighbouring rows together, for a file in which they are alike."""

    name: ClassVar[str] = "my-plugin"

    length: int = option(10, "How many neighbouring rows stay together.", at_least=1)

    def split(self, rows: SplitInput, folds: int, share: float | None = None) -> Split:
        blocks = np.arange(len(rows)) // self.length
        count = 1 if share else folds or USUAL_FOLDS
        if blocks[-1] + 1 < max(count, 2):
            raise InputError(f"{len(rows)} rows are too few for blocks of {self.length}.")
        places = np.random.default_rng(rows.seed).permutation(blocks[-1] + 1)[blocks]
        tests = (
            [places < share * (blocks[-1] + 1)] if share else [places % count == at for at in range(count)]
        )
        return Split(self.name, [Fold(~test, test) for test in tests], units=blocks)


@hookimpl
def register_splitters() -> list[type]:
    return [MyPlugin]
