"""From the raw rows of any partition to parsed examples and their summary: the map step over a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from worthit.data.features.matrix import Statistics
from worthit.data.features.moments import Moments
from worthit.data.features.numeric import measures
from worthit.data.features.target import LabelCounts
from worthit.data.files.contracts import Wanted
from worthit.data.files.frames import detached
from worthit.data.files.limits import MAX_CLASSES
from worthit.data.files.notes import Note, shown
from worthit.data.files.options import ReadOptions
from worthit.data.files.partition import PartitionRows
from worthit.data.files.table import stacked
from worthit.data.parsing.columns import Column, missing_target, parse_rows, plain_numbers
from worthit.data.split import HoldoutRule
from worthit.errors import InputError
from worthit.training import ClassWeight, class_factors


@dataclass(frozen=True)
class Examples:
    """The rows that have a target, as written and as parsed."""

    written: pl.DataFrame
    cells: pl.DataFrame

    def filter(self, keep: np.ndarray) -> "Examples":
        return self if keep.all() else Examples(self.written.filter(keep), self.cells.filter(keep))

    def extract(self, keep: np.ndarray) -> "Examples":
        """As `filter`, but holding on to no memory of the other rows."""
        return Examples(detached(self.written.filter(keep)), detached(self.cells.filter(keep)))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(stacked([part.written for part in parts]), stacked([part.cells for part in parts]))


@dataclass(frozen=True)
class Summary:
    """What some rows say about the features and the target. Those of two partitions add up."""

    features: Statistics
    # The target's moments come from training rows alone; its classes from all rows.
    moments: Moments
    labels: LabelCounts
    weight: float
    # The weight of each class's training rows. Empty if there are too many values for classes.
    trained: Counter[Any]

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.features + other.features,
            self.moments + other.moments,
            self.labels + other.labels,
            self.weight + other.weight,
            self.trained + other.trained if (self.labels + other.labels).counts else Counter(),
        )


@dataclass(frozen=True)
class Plan:
    """How to read every partition of one table. It is small, and goes to the workers."""

    inputs: Sequence[Column]
    target: Column
    split: HoldoutRule
    options: ReadOptions
    weight: Column | None = None
    # By the target's parsed value.
    class_weights: Mapping[Any, float] | None = None
    # Columns that no model sees, by which the rows may still be split.
    unused: Sequence[Column] = ()

    @property
    def columns(self) -> list[Column]:
        """All that must be parsed."""
        every = (*self.split.columns, *self.inputs, *self.unused, self.split.by, self.target, self.weight)
        return list({column.name: column for column in every if column}.values())

    @property
    def wanted(self) -> Wanted:
        return Wanted(numbers=plain_numbers(self.columns, self.options))

    def parse(self, rows: PartitionRows) -> tuple[Examples, PartitionRows]:
        """The examples, and the rows that they came from with every note on them."""
        cells, odd = parse_rows(rows, self.columns, self.options)
        used = {column.name for column in self.inputs}
        notes = (*rows.notes, *(note for note in odd if note.column in used))
        examples, block = Examples(rows.frame, cells), rows.block
        target = cells.get_column(self.target.name)
        if target.has_nulls():
            known = target.is_not_null().to_numpy()
            notes += (missing_target(rows, target),)
            examples, block = examples.filter(known), block.filter(known)
        rows = replace(rows, block=block, notes=notes)
        if not self.weight:
            return examples, rows
        weights = examples.cells.get_column(self.weight.name)
        _check_weights(rows, weights)
        counts = (weights > 0).to_numpy()
        if counts.all():
            return examples, rows
        note = Note("zero-weight", int((~counts).sum()), rows.place(int(counts.argmin())), "", weights.name)
        return examples.filter(counts), replace(rows, block=block.filter(counts), notes=(*notes, note))

    def weights(self, cells: pl.DataFrame, dtype: type = np.float64) -> np.ndarray | None:
        """How many rows each counts as: its own weight times its class's. None if there is neither.

        Validation data of its own need not have the weight column.
        """
        weights = None
        if self.weight and self.weight.name in cells:
            weights = cells.get_column(self.weight.name).to_numpy()
        if self.class_weights is not None:
            labels = cells.get_column(self.target.name)
            factors = labels.replace_strict(
                self.class_weights, default=1.0, return_dtype=pl.Float64
            ).to_numpy()
            weights = factors if weights is None else factors * weights
        return None if weights is None else weights.astype(dtype)

    def class_totals(self, cells: pl.DataFrame) -> Counter[Any]:
        """The weight of these rows, by the target's parsed value."""
        labels, weights = cells.get_column(self.target.name).alias("label"), self.weights(cells)
        if labels.n_unique() > MAX_CLASSES:
            raise needs_classes(self.target.name)
        if weights is None:
            return Counter(dict(labels.value_counts().rows()))
        # numpy adds in a fixed order, which a parallel group-by would not.
        totals = np.bincount(labels.rank("dense").to_numpy(), weights)[1:]
        return Counter(dict(zip(labels.unique().sort(), totals.tolist(), strict=True)))

    def with_class_weights(self, class_weight: ClassWeight, totals: Counter[Any]) -> "Plan":
        """`totals` are the `class_totals` of the training rows, by a plan that has no class weights."""
        labels = sorted(totals)
        factors = class_factors(class_weight, labels, np.array([totals[label] for label in labels], float))
        return replace(self, class_weights=dict(zip(labels, factors.tolist(), strict=True)))

    def labels_of(self, examples: Examples) -> LabelCounts:
        name = self.target.name
        return LabelCounts.of(self.target, examples.written.get_column(name), examples.cells.get_column(name))

    def summarise(self, examples: Examples, held_out: np.ndarray) -> Summary:
        training = examples.cells.filter(~held_out) if held_out.any() else examples.cells
        return self.summary_of(training, self.labels_of(examples))

    def summary_of(self, training: pl.DataFrame, labels: LabelCounts) -> Summary:
        weights, few = self.weights(training), labels.counts and len(labels.counts) <= MAX_CLASSES
        return Summary(
            Statistics.of(self.inputs, training, weights),
            Moments.of(measures([self.target], training), training.height, weights),
            labels,
            float(training.height if weights is None else weights.sum()),
            replace(self, class_weights=None).class_totals(training) if few else Counter(),
        )


def needs_classes(target: str) -> InputError:
    return InputError(f"Class weights need classes, but {target!r} is a number to predict.")


def _check_weights(rows: PartitionRows, weights: pl.Series) -> None:
    for row in (weights.fill_null(-1) < 0).arg_true().head(1):
        written = rows.frame.get_column(weights.name)[row]
        raise InputError(
            f"A weight must be a number of at least 0, but column {weights.name!r} has "
            f"{'nothing' if written is None else shown(written)} at {rows.place(row)}."
        )
