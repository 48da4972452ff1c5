"""Learns what the features need of a table: whole if it fits in memory, else by map-reduce over its partitions."""

import builtins
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np

from worthit.data.examples import Examples, Plan, Summary
from worthit.data.features.numeric import measures
from worthit.data.features.target import LabelCounts
from worthit.data.files.contracts import Wanted
from worthit.data.files.notes import Note, Notes
from worthit.data.files.partition import Partition
from worthit.data.files.sampling import Sample
from worthit.data.files.table import DataTable
from worthit.data.parsing.columns import missing_target, parse_rows
from worthit.training import ClassWeight, in_threads

# Calls a function on each partition, anywhere, and gives the results in order.
Map: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_MOST_KEPT_ROWS = 200_000


@dataclass(frozen=True)
class Survey:
    """`training` and `validation` are fair samples of their rows."""

    # With the class weights that the training rows settled.
    plan: Plan
    summary: Summary
    training: Examples
    validation: Examples
    rows: int
    training_rows: int
    notes: Notes
    # Whether some stretches of the table may differ from others.
    ordered: bool = True


def is_remote(map: Map, table: DataTable) -> bool:
    """Whether other processes are to read the table's files."""
    return map is not builtins.map and table.parts[0].path is not None


def row_bytes(sample: Sample) -> float:
    """About what a row takes in memory, as written and as numbers."""
    return sample.frame.estimated_size() / sample.frame.height + 8 * sample.frame.width


def fits_in_memory(sample: Sample) -> bool:
    table = sample.table
    return table.rows * row_bytes(sample) <= table.options.memory_mb * 2**20 or table.parts[0].path is None


def survey(sample: Sample, plan: Plan, map: Map, class_weight: ClassWeight | None = None) -> Survey:
    table = sample.table
    budget = table.options.memory_mb * 2**20
    size = table.rows * row_bytes(sample)
    # Two threads overlap reading and summing; more would hold more partitions in memory.
    map = map if is_remote(map, table) else partial(in_threads, threads=2)
    if class_weight is not None:
        plan = plan.with_class_weights(
            class_weight, reduce(add, map(partial(_class_totals, plan), table.partitions))
        )
    weighted = plan.weight or plan.class_weights
    typed = all(part.contents.columnar for part in table.parts)
    numeric = all(
        column.kind == "number" and sample.frame.schema[column.name].is_numeric() for column in plan.inputs
    )
    if (
        size > 4 * budget
        and typed
        and numeric
        and not weighted
        and plan.split.by is None
        and (estimated := _from_sample(sample, plan, map))
    ):
        return estimated
    return _by_partitions(table, plan, map, min(_MOST_KEPT_ROWS, budget / 4 / row_bytes(sample)))


def _class_totals(plan: Plan, partition: Partition) -> Counter[Any]:
    examples, rows = plan.parse(partition.read(plan.wanted))
    held = plan.split.hold_out_of_partition(examples.cells, rows.block.lines)
    return plan.class_totals(examples.cells.filter(~held))


def _by_partitions(table: DataTable, plan: Plan, map: Map, kept_rows: float) -> Survey:
    results = iter(map(partial(_survey_partition, plan, kept_rows / table.rows), table.partitions))
    total, notes = next(results), Notes()
    notes.add(total.notes)
    summary, rows, training, validation = total.summary, total.rows, [total.training], [total.validation]
    for result in results:
        summary, rows = summary + result.summary, rows + result.rows
        training.append(result.training)
        validation.append(result.validation)
        notes.add(result.notes)
    return Survey(
        plan,
        summary,
        Examples.joined(training),
        Examples.joined(validation),
        rows,
        summary.moments.rows,
        notes,
    )


def _survey_partition(plan: Plan, kept_share: float, partition: Partition) -> Survey:
    examples, rows = plan.parse(partition.read(plan.wanted))
    held = plan.split.hold_out_of_partition(examples.cells, rows.block.lines)
    chance = np.random.default_rng([partition.index, partition.size]).random(held.size)
    training = examples.extract(~held & (chance < kept_share / 4))
    validation = examples.extract(held & (chance * plan.split.fraction < kept_share))
    notes = Notes()
    notes.add(rows.notes)
    return Survey(
        plan, plan.summarise(examples, held), training, validation, held.size, int((~held).sum()), notes
    )


def _from_sample(sample: Sample, plan: Plan, map: Map) -> Survey | None:
    """Typed numbers hold no surprises, and their means and deviations only scale the problem: a sample gives them.

    The target alone is read in full, for its classes and its gaps. None if the sample may mislead: a column looks
    constant, or the table is in some order.
    """
    parsed = [plan.parse(part) for part in sample.parts]
    held = np.concatenate(
        [plan.split.hold_out_of_partition(each.cells, rows.block.lines) for each, rows in parsed]
    )
    examples = Examples.joined([each for each, _ in parsed])
    summary = plan.summarise(examples, held)
    if any((moments.filled()[1] == 0).any() for moments in (summary.features.moments, summary.moments)):
        return None
    y = examples.cells.get_column(plan.target.name)
    y = y if y.dtype.is_numeric() else y.rank("dense")
    if _is_ordered(
        y.to_numpy(), measures(plan.inputs, examples.cells), [each.cells.height for each, _ in parsed]
    ):
        return None
    notes, rows = Notes(), 0
    labels = LabelCounts(None) if summary.labels.counts is None else None
    for count, counted, missing in map(partial(_count_labels, plan, labels is None), sample.table.partitions):
        rows, labels = rows + count, counted if labels is None else labels + counted
        notes.add(missing)
    return Survey(
        plan,
        # A sample cannot tell that training lacks a class.
        replace(summary, labels=labels or summary.labels, trained=Counter()),
        examples.filter(~held),
        examples.filter(held),
        rows,
        round(rows * (1 - plan.split.fraction)),
        notes,
        ordered=False,
    )


def _count_labels(plan: Plan, few: bool, partition: Partition) -> tuple[int, LabelCounts, list[Note]]:
    rows = partition.read(Wanted(columns=(plan.target.name,)))
    parsed = parse_rows(rows, [plan.target], plan.options)[0].to_series()
    labels = LabelCounts.of(plan.target, rows.frame.to_series(), parsed) if few else LabelCounts(None)
    return parsed.count(), labels, [missing_target(rows, parsed)] if parsed.has_nulls() else []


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
