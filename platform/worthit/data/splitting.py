"""Settles how a table is split, and makes its folds: in memory by a splitter, and when streamed by a rule."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from worthit import registry
from worthit.data.examples import Examples, Plan
from worthit.data.features.arrays import Arrays
from worthit.data.features.target import Target
from worthit.data.files.notes import listed
from worthit.data.files.sampling import Sample
from worthit.data.files.table import DataTable, stacked
from worthit.data.folds import Recipe, TableFold
from worthit.data.hashing import group_hashes
from worthit.data.holdout import is_automatic, validation_fraction
from worthit.data.streaming import FileSource, SharedSource, UnorderedSource
from worthit.data.survey import Survey
from worthit.errors import InputError
from worthit.experiments import MAX_FOLDS, Fold, Split, SplitInput, Splitter, make_split
from worthit.findings import Finding
from worthit.training import Source

_FEWEST_ROWS = 5
# Past either, one holdout has rows enough for a narrow interval, and folds are no longer cheap.
_MOST_FOLDED_ROWS, _MOST_FOLDED_CELLS = 100_000, 5_000_000


@dataclass(frozen=True)
class SplitRequest:
    """What the user asked for. `share` is None for validation data of its own, and `folds` 0 if it is left open."""

    splitter: Splitter
    share: float | None
    folds: int
    may_fold: bool

    @classmethod
    def of(cls, split: Any, validation: Any, folds: int | None) -> "SplitRequest":
        splitter, share = registry.create("splitter", split), validation_fraction(validation)
        if folds is not None and not (isinstance(folds, int) and 1 <= folds <= MAX_FOLDS):
            raise InputError(f"folds must be a whole number from 1 to {MAX_FOLDS}, but got {folds!r}.")
        if folds and folds > 1 and not is_automatic(validation):
            raise InputError("--validation names one holdout, and --folds several. Give only one of them.")
        if not share and splitter.name not in ("auto", "random"):
            what = "a file" if share is None else "no rows"
            raise InputError(
                f"A split by {splitter.name} holds rows out of the data, but --validation names {what}."
            )
        return cls(
            splitter, share, folds if folds and folds > 1 else 0, is_automatic(validation) and folds != 1
        )

    def split(self, arrays: Arrays, plan: Plan, target: Target) -> Split:
        """Of rows in memory. With nothing to hold out, its one fold scores no row."""
        keys, rows = plan.split.draws_of_whole(arrays), len(arrays)
        if not self.share or rows < _FEWEST_ROWS or keys.min() == keys.max():
            return _unsplit("file" if self.share is None else "none", keys)
        columns = [column for column in plan.columns if column.name != target.name]
        given = SplitInput(
            arrays.frame.drop(target.name),
            {column.name: column.kind for column in columns},
            [column.name for column in plan.inputs],
            keys,
            target.to_model(arrays.columns[target.name]) * target.scale + target.mean,
            len(target.classes),
            plan.split.seed,
        )
        cheap = rows <= _MOST_FOLDED_ROWS and rows * len(plan.inputs) <= _MOST_FOLDED_CELLS
        folded = self.folds or (self.may_fold and cheap)
        return make_split(self.splitter, given, self.folds, None if folded else self.share)

    def split_streamed(self, sample: Sample, recipe: Recipe) -> tuple[Split, Plan]:
        """The split of a sample, and the plan that applies it to every part of the table."""
        if self.folds:
            raise InputError(
                f"{recipe.table} is streamed, so it gets one holdout. For folds, raise --read memory_mb to hold it."
            )
        plan = recipe.plan
        parts = [plan.parse(part)[0] for part in sample.parts]
        cells, labels = stacked([part.cells for part in parts]), reduce(add, map(plan.labels_of, parts))
        try:
            target = replace(recipe, labels=labels).fit_target(cells)[0]
        except InputError:
            # A sample can lack a rare class. The survey of all the rows will tell.
            target, cells = Target(plan.target), cells.with_columns(pl.lit(0.0).alias(plan.target.name))
        split = replace(self, may_fold=False).split(Arrays(cells), plan, target)
        if split.name not in ("random", "time", "group", "file", "none"):
            raise InputError(
                f"The splitter {split.name} needs all the rows in memory, and {recipe.table} is streamed. Split it by "
                "time, group or at random, or raise --read memory_mb."
            )
        by = next((column for column in plan.columns if column.name == split.column), None)
        cut = float(split.units[split.folds[-1].test].min()) if split.ordered else None
        return split, replace(plan, split=replace(plan.split, by=by, cut=cut), unused=())


def folds_in_memory(
    examples: Examples, arrays: Arrays, split: Split, recipe: Recipe
) -> tuple[Split, list[TableFold], list[Finding]]:
    """A fold whose training rows can teach nothing, as when they have one class, is left out if others remain.

    There may be none.
    """
    kept, folds, findings, errors = [], [], [], []
    for fold in split.folds:
        if fold.train.all():
            return split, [], []
        try:
            training = arrays.where(fold.train)
            encoder = recipe.fit(training)[0]
            labels = training.cells(encoder.target.name).to_series()
            scored, noticed = _of_trained_classes(examples.cells, labels, encoder.target, fold.test)
        except InputError as error:
            errors.append(error)
            continue
        if scored.any():
            kept.append(fold)
            held_out, units = examples.filter(scored), split.units[scored]
            folds.append(TableFold(encoder, examples.cells, fold.train, held_out, units, arrays=arrays))
        findings += [finding for finding in noticed if finding not in findings]
    if errors and not folds:
        raise errors[-1]
    return replace(split, folds=kept) if folds else _unsplit("none", split.units), folds, findings


def streamed_fold(table: DataTable, found: Survey, recipe: Recipe) -> tuple[TableFold, list[Finding]]:
    """The one fold of a streamed table, whose samples stand for its rows."""
    encoder, findings = recipe.fit_summary(found.plan, found.summary)
    held_out, rule = found.validation, found.plan.split
    if found.summary.trained:
        everything = np.ones(held_out.cells.height, bool)
        labels = pl.Series(list(found.summary.trained))
        scored, noticed = _of_trained_classes(held_out.cells, labels, encoder.target, everything)
        if len(labels) < 2:
            raise InputError(f"{noticed[0].message} {noticed[0].action}")
        held_out, findings = held_out.filter(scored), findings + noticed
    units = rule.draws_of_whole(held_out.cells)
    if rule.by:
        by = held_out.cells.get_column(rule.by.name)
        units = group_hashes(by, units, rule.seed) if rule.cut is None else by.to_numpy()
    weight = found.summary.weight * found.training_rows / found.summary.rows
    source = partial(_file_source, table, found.ordered, found.training_rows, weight)
    cells = found.training
    return TableFold(encoder, cells, np.ones(cells.height, bool), held_out, units, source), findings


def shared_source(table: DataTable, sizes: list[int], fold: TableFold) -> Source:
    """For a cluster, whose workers read the training rows from the table's files. `sizes` counts each part's rows."""
    held_out = np.split(~fold.chosen, np.cumsum(sizes)[:-1])
    return SharedSource(fold.encoder, fold.encoder.batch(fold.training), table.partitions, held_out)


def _of_trained_classes(
    cells: pl.DataFrame, trained: pl.Series, target: Target, held_out: np.ndarray
) -> tuple[np.ndarray, list[Finding]]:
    """The held-out rows to score. A class that training lacks would only measure how small a probability can be."""
    if not target.classes:
        return held_out, []
    known, labels = target.to_model(trained.unique()), target.to_model(cells.get_column(target.name))
    scored = held_out & np.isin(labels, known)
    unseen = [target.classes[int(index)] for index in np.unique(labels[held_out & ~scored])]
    if not unseen and len(known) > 1:
        return scored, []
    cause = f"Only held-out rows have {listed(unseen) if unseen else 'another class'} in the target {target.name!r}"
    action = "Get more such rows, mend the label if it is a mistake, or set --validation 0 to train on all."
    if len(known) < 2:
        message = f"{cause}, which leaves one class to train on, so that split is not scored."
        return np.zeros_like(held_out), [Finding("class-not-trained", message, action)]
    message = f"{cause}. A model that was trained without them cannot predict that, so they are not scored."
    return scored, [Finding("class-not-trained", message, action)]


def _unsplit(name: str, units: np.ndarray) -> Split:
    return Split(name, [Fold(np.ones(len(units), bool), np.zeros(len(units), bool))], units)


def _file_source(table: DataTable, ordered: bool, rows: int, weight: float, fold: TableFold) -> Source:
    return (FileSource if ordered else UnorderedSource)(fold.encoder, table.partitions, rows, weight)
