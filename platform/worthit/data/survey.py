"""Learns what the features need of a table: whole if it fits in memory, else by map-reduce over its partitions."""

import builtins
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from worthit.data.cells.text import as_ranks
from worthit.data.examples import Examples, Plan, Summary
from worthit.data.features.arrays import Arrays
from worthit.data.features.matrix import Statistics
from worthit.data.features.target import LabelCounts
from worthit.data.files.notes import Note, Notes
from worthit.data.files.partition import Partition
from worthit.data.files.sampling import Sample
from worthit.data.files.table import DataTable, stacked
from worthit.training import ClassWeight, in_threads

# Calls a function on each partition, anywhere, and gives the results in order.
Map: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_MOST_KEPT_ROWS = 200_000


@dataclass(frozen=True)
class Survey:
    """The parsed `training` cells and the `validation` examples are fair samples of their rows."""

    # With the class weights that the training rows settled.
    plan: Plan
    summary: Summary
    training: pl.DataFrame
    validation: Examples
    rows: int
    training_rows: int
    notes: Notes
    # Whether some stretches of the table may differ from others.
    ordered: bool = True


def is_remote(map: Map, table: DataTable) -> bool:
    """Whether other processes are to read the table's files."""
    return map is not builtins.map and table.parts[0].path is not None


def survey(sample: Sample, plan: Plan, map: Map, class_weight: ClassWeight | None = None) -> Survey:
    table = sample.table
    budget = table.options.memory_mb * 2**20
    size = table.rows * sample.row_bytes
    # Two threads overlap reading and summing; more would hold more partitions in memory.
    map = map if is_remote(map, table) else partial(in_threads, threads=2)
    if class_weight is not None:
        plan = plan.with_class_weights(
            class_weight, reduce(add, map(partial(_class_totals, plan), table.partitions))
        )
    schema = sample.frame.schema
    typed = all(part.contents.columnar for part in table.parts) and all(
        column.kind == "category" or (column.kind == "number" and schema[column.name].is_numeric())
        for column in plan.inputs
    )
    is_plain = typed and not (plan.weight or plan.class_weights or plan.split.by)
    if size > 4 * budget and is_plain and (estimated := _from_sample(sample, plan, map)):
        return estimated
    return _by_partitions(table, plan, map, min(_MOST_KEPT_ROWS, budget / 4 / sample.row_bytes))


def _class_totals(plan: Plan, partition: Partition) -> Counter[Any]:
    _, _, arrays, held = plan.read(partition)
    return plan.class_totals(plan.outcomes(arrays.where(~held)))


def _by_partitions(table: DataTable, plan: Plan, map: Map, kept_rows: float) -> Survey:
    summary, training, validation, rows, notes = None, [], [], 0, Notes()
    for result in map(partial(_survey_partition, plan, kept_rows / table.rows), table.partitions):
        summary, rows = summary + result.summary if summary else result.summary, rows + result.rows
        training.append(result.training)
        validation.append(result.validation)
        notes.add(result.notes)
    assert summary
    return Survey(plan, summary, stacked(training), Examples.joined(validation), rows, summary.rows, notes)


def _survey_partition(plan: Plan, kept_share: float, partition: Partition) -> Survey:
    examples, rows, arrays, held = plan.read(partition)
    chance = np.random.default_rng([partition.index, partition.size]).random(held.size)
    training = examples.extract(~held & (chance < kept_share / 4)).cells
    validation = examples.extract(held & (chance * plan.split.fraction < kept_share))
    notes = Notes()
    notes.add(rows.notes)
    summary = plan.summarise(arrays.where(~held), plan.labels_of(examples))
    return Survey(plan, summary, training, validation, held.size, summary.rows, notes)


def _from_sample(sample: Sample, plan: Plan, map: Map) -> Survey | None:
    """Typed numbers hold no surprises, and their means and deviations only scale the problem: a sample gives them.

    Only the target and the categories are read in full, for their values and gaps. None if the sample may mislead: a
    column looks constant, or the table is in some order.
    """
    parsed = [plan.parse(part) for part in sample.parts]
    examples = Examples.joined([each for each, _ in parsed])
    arrays, lines = Arrays(examples.cells), np.concatenate([rows.block.line_array() for _, rows in parsed])
    held = plan.split.hold_out_of_partition(arrays, lines)
    summary = plan.summarise(arrays.where(~held), plan.labels_of(examples))
    if any((moments.filled()[1] == 0).any() for moments in (summary.features.moments, summary.moments)):
        return None
    y, *inputs = (
        (pl.Series.to_numpy if column.kind == "number" else as_ranks)(arrays.columns[column.name])
        for column in (plan.target, *plan.inputs)
    )
    if _is_ordered(y, inputs, [each.cells.height for each, _ in parsed]):
        return None
    notes, counted = Notes(), None
    for own, missing in map(
        partial(_counted, plan, summary.labels.counts is not None), sample.table.partitions
    ):
        counted = counted + own if counted else own
        notes.add(missing)
    assert counted
    features = replace(summary.features, by_column=counted.features.by_column)
    # A sample cannot tell that training lacks a class.
    summary = replace(summary, features=features, labels=counted.labels, trained=Counter())
    sides, training_rows = (
        (examples.cells.filter(~held), examples.filter(held)),
        round(counted.rows * (1 - plan.split.fraction)),
    )
    return Survey(plan, summary, *sides, counted.rows, training_rows, notes, ordered=False)


def _counted(plan: Plan, few: bool, partition: Partition) -> tuple[Summary, tuple[Note, ...]]:
    """Of the target and the categories alone, which cannot tell the held-out rows from the others."""
    categories = [column for column in plan.inputs if column.kind == "category"]
    plan = replace(plan, inputs=categories, split=replace(plan.split, columns=()), unused=())
    names = tuple(column.name for column in plan.columns)
    examples, rows = plan.parse(partition.read(replace(plan.wanted_coded, columns=names)))
    features, count = Statistics.of(categories, Arrays(examples.cells)), examples.cells.height
    labels = plan.labels_of(examples) if few else LabelCounts(None)
    return Summary(features, features.moments, labels, count, count, Counter()), rows.notes


def _is_ordered(y: np.ndarray, inputs: Iterable[np.ndarray], sizes: list[int]) -> bool:
    """Whether the runs of the sample differ beyond chance, in the target, a feature, or how the two go together."""
    if min(sizes) == 0:
        return True
    starts = np.cumsum(sizes) - sizes

    def differs(values: np.ndarray) -> bool:
        between = np.square(np.add.reduceat(values - values.mean(), starts, dtype=float)) / sizes
        # By chance, the ratio is about 1 ± 0.25.
        return bool(between.mean() > 2.5 * values.var())

    y = y - y.mean()
    centred = (np.nan_to_num(x - np.nanmean(x)) if np.isnan(x).any() else x - x.mean() for x in inputs)
    return differs(y) or any(differs(x) or differs(x * y) for x in centred)
