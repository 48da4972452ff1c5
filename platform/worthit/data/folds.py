"""One fold of a table: features and target fitted on its training rows alone, and both sides ready for a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from worthit.data.encoding import Encoder
from worthit.data.examples import Examples, Plan, Summary, needs_classes
from worthit.data.features.arrays import Arrays
from worthit.data.features.matrix import Features
from worthit.data.features.moments import Moments
from worthit.data.features.target import LabelCounts, Target
from worthit.data.parsing.matching import Original
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training import ClassWeight, Source

# A matrix with more values than this is float32, which halves the memory and the time of a pass.
_MOST_FLOAT64_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class TableFold:
    """`chosen` marks the training rows among the parsed `cells`, which for a streamed table are only a sample.

    `held_out` are the rows that it scores, and `units` has the split's unit for each. `source` makes the training
    source where that is not simply these cells in memory. The folds of one table share its `arrays`.
    """

    encoder: Encoder
    cells: pl.DataFrame
    chosen: np.ndarray
    held_out: Examples
    units: np.ndarray
    source: Callable[["TableFold"], Source] | None = None
    arrays: Arrays | None = None

    @property
    def training(self) -> Arrays:
        is_shared = self.arrays is not None and self.arrays.frame is self.cells
        return (self.arrays if is_shared else Arrays(self.cells)).where(self.chosen)  # type: ignore[union-attr]

    @property
    def training_cells(self) -> pl.DataFrame:
        return self.training.cells()

    @cached_property
    def train(self) -> Source:
        return self.source(self) if self.source else self.encoder.source(self.training)

    @cached_property
    def validation(self) -> Source | None:
        return self.encoder.source(self.held_out.cells) if self.held_out.cells.height else None

    def release(self) -> None:
        """Frees the matrices. They are made again when next asked for."""
        for name in ("train", "validation"):
            vars(self).pop(name, None)


@dataclass(frozen=True)
class Recipe:
    """All that it takes to fit an encoder on some rows of one table. The classes are those of all its `labels`."""

    table: str
    original: Original
    plan: Plan
    labels: LabelCounts
    task: str | None
    class_weight: ClassWeight | None

    def fit(self, cells: pl.DataFrame | Arrays) -> tuple[Encoder, list[Finding]]:
        """On these parsed training rows."""
        plan, cells = self.plan, Arrays.of(cells)
        if self.class_weight is not None and len(cells):
            plan = plan.with_class_weights(self.class_weight, plan.class_totals(plan.outcomes(cells)))
        encoder, findings = self.fit_summary(plan, plan.summarise(cells, self.labels))
        if len(cells) * encoder.features.values_per_row <= _MOST_FLOAT64_VALUES:
            encoder = replace(encoder, dtype=np.float64)
        return encoder, findings

    def fit_target(self, cells: pl.DataFrame) -> tuple[Target, list[Finding]]:
        """The target alone."""
        moments = Moments.of(Arrays(cells).measures([self.plan.target]), weights=self.plan.weights(cells))
        return Target.fit(self.plan.target, self.labels, moments, self.task)

    def fit_summary(self, plan: Plan, summary: Summary) -> tuple[Encoder, list[Finding]]:
        name = plan.target.name
        target, findings = Target.fit(plan.target, summary.labels, summary.moments, self.task)
        if plan.class_weights is not None and not target.classes:
            raise needs_classes(name)
        features = Features.fit(self.original, plan.inputs, summary.features)
        if len(self.original.columns) == 1:
            raise InputError(
                f"{self.table} has only the column {name!r}. If it has more, set --read separator=CHARACTER."
            )
        if not features.inputs:
            raise InputError(
                f"{self.table} has nothing to learn from: each other column is dropped, an id, constant or empty."
            )
        return Encoder(plan, features, target, np.float32), findings
