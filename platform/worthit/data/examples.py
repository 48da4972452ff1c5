"""From the raw rows of any piece to parsed examples and their summary: the map step over a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from worthit.data.features.matrix import Statistics
from worthit.data.features.numeric import Moments, measures
from worthit.data.features.target import Labels
from worthit.data.files.contracts import Wanted
from worthit.data.files.frames import detached
from worthit.data.files.notes import Note, shown
from worthit.data.files.options import ReadOptions
from worthit.data.files.piece import Rows
from worthit.data.files.table import stacked
from worthit.data.parsing.columns import Column, parse_rows, plain_numbers
from worthit.data.split import Split
from worthit.errors import InputError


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
    """What some rows say about the features and the target. Those of two pieces add up."""

    features: Statistics
    # The target's moments come from training rows alone; its classes from all rows.
    moments: Moments
    labels: Labels
    weight: float

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.features + other.features,
            self.moments + other.moments,
            self.labels + other.labels,
            self.weight + other.weight,
        )


@dataclass(frozen=True)
class Plan:
    """How to read every piece of one table. It is small, and goes to the workers."""

    inputs: Sequence[Column]
    target: Column
    split: Split
    options: ReadOptions
    weight: Column | None = None

    @property
    def columns(self) -> list[Column]:
        """All that must be parsed."""
        every = (*self.split.columns, *self.inputs, self.target, self.weight)
        return list({column.name: column for column in every if column}.values())

    @property
    def wanted(self) -> Wanted:
        return Wanted(numbers=plain_numbers(self.columns, self.options))

    def parse(self, rows: Rows) -> tuple[Examples, Rows]:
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
        if self.weight:
            _check_weights(rows, examples.cells.get_column(self.weight.name))
        return examples, rows

    def weights(self, cells: pl.DataFrame, dtype: type) -> np.ndarray | None:
        """None if there is no such column: validation data of its own need not have it."""
        if self.weight is None or self.weight.name not in cells:
            return None
        return cells.get_column(self.weight.name).to_numpy().astype(dtype)

    def summarise(self, examples: Examples, held_out: np.ndarray) -> Summary:
        training = examples.cells.filter(~held_out) if held_out.any() else examples.cells
        name = self.target.name
        return Summary(
            Statistics.of(self.inputs, training),
            Moments.of(measures([self.target], training), training.height),
            Labels.of(self.target, examples.written.get_column(name), examples.cells.get_column(name)),
            float(
                training.get_column(self.weight.name).cast(pl.Float64).sum()
                if self.weight
                else training.height
            ),
        )


def missing_target(rows: Rows, parsed: pl.Series) -> Note:
    first = parsed.is_null().arg_true()[0]
    written = rows.frame.get_column(parsed.name)[first]
    example = "" if written is None else shown(written)
    return Note("missing-target", parsed.null_count(), rows.place(first), example, parsed.name)


def _check_weights(rows: Rows, weights: pl.Series) -> None:
    for row in (weights.fill_null(-1) < 0).arg_true().head(1):
        written = rows.frame.get_column(weights.name)[row]
        raise InputError(
            f"A weight must be a number of at least 0, but column {weights.name!r} has "
            f"{'nothing' if written is None else shown(written)} at {rows.place(row)}."
        )
