"""The contract of a `transform` plugin: new columns from a table's own, fitted inside the fold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from worthit.tables.learner import State, TableRows


@dataclass(frozen=True)
class Transform(ABC):
    """A `transform` plugin. Its columns are treated like the table's own numbers, so they are standardised too."""

    name: ClassVar[str]

    def fit(self, rows: TableRows) -> State:
        """What it learns from the training rows. That is stored with the model."""
        return {}

    @abstractmethod
    def apply(self, state: State, cells: pl.DataFrame) -> Mapping[str, np.ndarray | pl.Series]:
        """One number a row for each new column, NaN or null where it has none.

        A column that is named like one of the table's numbers takes its place.
        """
