"""From the raw rows of any partition to parsed examples and their summary: the map step over a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from worthit.data.cells.text import factorised
from worthit.data.features.arrays import Arrays
from worthit.data.features.matrix import Statistics
from worthit.data.features.moments import Moments
from worthit.data.features.target import LabelCounts
from worthit.data.files.contracts import Wanted
from worthit.data.files.frames import detached, plain
from worthit.data.files.limits import MAX_CLASSES
from worthit.data.files.notes import Note, shown
from worthit.data.files.options import ReadOptions
from worthit.data.files.partition import Partition, PartitionRows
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
        rows = np.flatnonzero(keep)
        return self if rows.size == keep.size else Examples(self.written[rows], self.cells[rows])

    def extract(self, keep: np.ndarray) -> "Examples":
        """As `filter`, but with text for dictionaries, and holding on to no memory of the other rows."""
        return Examples(*(detached(plain(frame.filter(keep))) for frame in (self.written, self.cells)))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(
            stacked([part.written for part in parts]), stacked([part.cells for part in parts]).rechunk()
        )


@dataclass(frozen=True)
class Summary:
    """What some rows say about the features and the target. Those of two partitions add up."""

    features: Statistics
    # The target's moments come from training rows alone; its classes from all rows.
    moments: Moments
    labels: LabelCounts
    rows: int
    weight: float
    # The weight of each class's training rows. Empty if there are too many values for classes.
    trained: Counter[Any]

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.features + other.features,
            self.moments + other.moments,
            self.labels + other.labels,
            self.rows + other.rows,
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
    # Columns that have cells such as NA, on which a reader that was asked for floats would have to start again.
    spelled: frozenset[str] = frozenset()

    @cached_property
    def columns(self) -> list[Column]:
        """All that must be parsed."""
        every = (*self.split.columns, *self.inputs, *self.unused, self.split.by, self.target, self.weight)
        return list({column.name: column for column in every if column}.values())

    @property
    def wanted(self) -> Wanted:
        return Wanted(numbers=plain_numbers(one for one in self.columns if one.name not in self.spelled))

    @property
    def wanted_coded(self) -> Wanted:
        """The same, for a caller that takes categories as dictionaries."""
        return replace(
            self.wanted, categories=tuple(one.name for one in self.columns if one.kind == "category")
        )

    def outcomes(self, cells: Arrays) -> pl.DataFrame:
        """The columns of the target and the weight."""
        return cells.cells(*(column.name for column in (self.target, self.weight) if column))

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

    def read(self, partition: Partition) -> tuple[Examples, PartitionRows, Arrays, np.ndarray]:
        """What `parse` gives of a streamed partition, the same as arrays, and which examples are held out."""
        examples, rows = self.parse(partition.read(self.wanted_coded))
        arrays = Arrays(examples.cells)
        return examples, rows, arrays, self.split.hold_out_of_partition(arrays, rows.block.lines)

    def weights(self, cells: pl.DataFrame, dtype: type = np.float64) -> np.ndarray | None:
        """How many rows each counts as: its own weight times its class's. None if there is neither.

        Validation data of its own need not have the weight column.
        """
        weights = None
        if self.weight and self.weight.name in cells:
            weights = cells.get_column(self.weight.name).to_numpy()
        if self.class_weights is not None:
            labels, codes = factorised(cells.get_column(self.target.name))
            factors = np.array([self.class_weights.get(label, 1.0) for label in labels]).take(codes)
            weights = factors if weights is None else factors * weights
        return None if weights is None else weights.astype(dtype)

    def class_totals(self, cells: pl.DataFrame) -> Counter[Any]:
        """The weight of these rows, by the target's parsed value."""
        labels, codes = factorised(cells.get_column(self.target.name))
        # numpy adds in a fixed order, which a parallel group-by would not.
        present, totals = np.flatnonzero(np.bincount(codes)), np.bincount(codes, self.weights(cells))
        if present.size > MAX_CLASSES:
            raise needs_classes(self.target.name)
        return Counter(dict(zip(labels.gather(present), totals[present].tolist(), strict=True)))

    def with_class_weights(self, class_weight: ClassWeight, totals: Counter[Any]) -> "Plan":
        """`totals` are the `class_totals` of the training rows, by a plan that has no class weights."""
        labels = sorted(totals)
        factors = class_factors(class_weight, labels, np.array([totals[label] for label in labels], float))
        return replace(self, class_weights=dict(zip(labels, factors.tolist(), strict=True)))

    def labels_of(self, examples: Examples) -> LabelCounts:
        name = self.target.name
        return LabelCounts.of(self.target, examples.written.get_column(name), examples.cells.get_column(name))

    def summarise(self, training: Arrays, labels: LabelCounts) -> Summary:
        outcomes, few = self.outcomes(training), labels.counts and len(labels.counts) <= MAX_CLASSES
        weights = self.weights(outcomes)
        return Summary(
            Statistics.of(self.inputs, training, weights),
            Moments.of(training.measures([self.target]), training.rows, weights),
            labels,
            len(training),
            float(len(training) if weights is None else weights.sum()),
            replace(self, class_weights=None).class_totals(outcomes) if few else Counter(),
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
