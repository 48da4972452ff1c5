"""From a user's data to what training needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from worthit.data.examples import Examples, Plan
from worthit.data.features.arrays import Arrays
from worthit.data.features.matrix import Features
from worthit.data.features.target import LabelCounts, Target, Task
from worthit.data.files.notes import Notes, listed
from worthit.data.files.options import Read
from worthit.data.files.partition import Partition, PartitionRows
from worthit.data.files.sampling import Sample
from worthit.data.files.table import DataTable, open_table, stacked
from worthit.data.folds import Recipe, TableFold
from worthit.data.leaks import find_leaks
from worthit.data.parsing.columns import Column
from worthit.data.parsing.matching import Original
from worthit.data.profiles import profile_of
from worthit.data.roles import make_plan, target_name
from worthit.data.splitting import SplitRequest, folds_in_memory, shared_source, streamed_fold
from worthit.data.survey import Map, is_remote, survey
from worthit.data.validation import read_validation
from worthit.errors import InputError
from worthit.experiments import Split
from worthit.findings import Finding
from worthit.training import ClassWeight, Source, in_threads
from worthit.workspace import collector_paused


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table and its folds. `features`, `target`, `train` and `validation` are those of the last fold.

    `cells` are the parsed rows that have a target: all of them, or if the table is `streamed` a fair sample.
    `sources` has the fingerprint of the table, and of validation data of its own. `whole()` is the fold that trains
    on every row.
    """

    name: str
    rows: int
    recipe: Recipe
    cells: pl.DataFrame
    split: Split
    folds: Sequence[TableFold]
    whole: Callable[[], TableFold]
    findings: list[Finding]
    streamed: bool
    sources: Mapping[str, str]

    @property
    def features(self) -> Features:
        return self.folds[-1].encoder.features

    @property
    def target(self) -> Target:
        return self.folds[-1].encoder.target

    @property
    def train(self) -> Source:
        return self.folds[-1].train

    @property
    def validation(self) -> Source | None:
        return self.folds[-1].validation

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def fingerprint(self) -> str:
        return " ".join(self.sources.values())

    @cached_property
    def held_out(self) -> Examples:
        """The rows that are scored, one fold after another."""
        return Examples.joined([fold.held_out for fold in self.folds])

    @cached_property
    def validation_rows(self) -> pl.DataFrame:
        """The same with the user's own columns, for scoring another model on them."""
        return unambiguous(self.held_out, self.recipe.plan.columns)

    @cached_property
    def profile(self) -> Mapping[str, Any]:
        """JSON, for `compare_profiles`."""
        return profile_of([*self.recipe.plan.inputs, self.recipe.plan.target], self.cells, self.rows)


@collector_paused()
def load_dataset(
    data: Any,
    target: str | int | None = None,
    *,
    drop: str | Iterable[str | int] = (),
    validation: Any = 0.2,
    split: Any = "random",
    folds: int | None = None,
    seed: int = 0,
    weight: str | int | None = None,
    class_weight: ClassWeight | None = None,
    read: Read = None,
    task: str | None = None,
    map: Map = map,
) -> Dataset:
    """Reads a file, glob, folder or data frame. One that is too large for memory is streamed.

    `validation` is a fraction of the rows, data of its own, or "auto" for `folds` where they are cheap. `split` is a
    splitter's SPEC. `task` is "regression" or "classification", if the target is not to decide. The statistics of
    streamed data are gathered through `map`, which may be a cluster's. A row counts as many times as its `weight`,
    times its class's, in every statistic and on both sides.
    """
    request = SplitRequest.of(split, validation, folds)
    drop = [drop] if isinstance(drop, str | int) else list(drop)
    table = open_table(data, read, [] if target is None else [target, *drop])
    name = target_name(table, target)
    dropped = {table.column(reference, "column to drop") for reference in drop}
    weight_name = None if weight is None else table.column(weight, "weight column")
    if name in {*dropped, weight_name}:
        raise InputError(f"Column {name!r} is the target, so it can be neither dropped nor the weight.")
    if split_by := getattr(request.splitter, "column", None):
        split_by = table.column(split_by, "column to split by")
        if split_by == name:
            raise InputError(f"Column {name!r} is the target, so the rows cannot be split by it.")
        request = replace(request, splitter=replace(request.splitter, column=split_by))  # type: ignore[type-var]
    separate = open_table(validation, table.options, table.columns) if request.share is None else None

    sample = Sample.of(table)
    plan, planned = make_plan(sample, name, dropped, weight_name, task, request.share or 0.0, seed, split_by)
    original = Original(list(table.columns), table.has_header, name, table.heading.separator)
    recipe = Recipe(table.name, original, plan, LabelCounts(None), task, class_weight)
    dataset = (_in_memory if sample.fits_in_memory else _streamed)(sample, recipe, request, map)
    if separate is not None:
        dataset = _with_validation(dataset, separate)
    elif request.share and dataset.validation is None:
        message = f"Of the {dataset.rows:,} rows, none could be held out for validation."
        dataset.findings.append(Finding("no-validation", message))
    y = dataset.target.to_model(dataset.cells.get_column(name)) * dataset.target.scale + dataset.target.mean
    leaks = find_leaks(dataset.features.columns, dataset.cells, y, len(dataset.classes), name)
    findings = [*table.heading_findings, *planned, *dataset.findings, *leaks, *dataset.split.findings]
    return replace(dataset, findings=findings)


def unambiguous(examples: Examples, columns: Sequence[Column]) -> pl.DataFrame:
    """The rows as written, but with numbers and dates parsed: out of their file, 1.234 could be misread."""
    written, parsed = examples.written.to_dict(), examples.cells.to_dict()
    for column in columns:
        if column.name in parsed and column.kind in ("number", "date"):
            cells = parsed[column.name]
            written[column.name] = (
                cells if column.kind == "number" else (cells * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
            )
    return pl.DataFrame(written)


def _in_memory(sample: Sample, recipe: Recipe, request: SplitRequest, map: Map) -> Dataset:
    table, plan, notes, parts = sample.table, recipe.plan, Notes(), []

    def parsed(partition: Partition) -> tuple[Examples, PartitionRows]:
        return plan.parse(table.read_partition(partition, plan.wanted))

    for part, rows in in_threads(parsed, table.partitions, threads=2):
        notes.add(rows.notes)
        parts.append(part)
    with ThreadPoolExecutor(1) as beside:
        fingerprint, examples = beside.submit(table.fingerprint), Examples.joined(parts)
        cells, count, arrays = examples.cells, examples.cells.height, Arrays(examples.cells)
        _require_weight(table, count, notes)
        arrays.prepare(plan.inputs)
        recipe = replace(recipe, labels=plan.labels_of(examples))
        target, fitted = recipe.fit_target(cells)
        table.check_rows(count, notes)
        sizes = [part.cells.height for part in parts]
        source = partial(shared_source, table, sizes) if is_remote(map, table) else None
        whole = partial(_whole, recipe, examples, arrays, source)
        split, folds, noticed = folds_in_memory(examples, arrays, request.split(arrays, plan, target), recipe)
        folds = [replace(fold, source=source) for fold in folds] or [whole()]
        # What one fold leaves out, the other rows may still bring in.
        left_out = _left_out(plan, folds[-1].encoder.features) and _left_out(plan, whole().encoder.features)
    findings, sources = [*notes.findings(), *fitted, *left_out, *noticed], {table.name: fingerprint.result()}
    return Dataset(table.name, count, recipe, cells, split, folds, whole, findings, False, sources)


def _whole(recipe: Recipe, examples: Examples, arrays: Arrays, source: Any) -> TableFold:
    everything, encoder = np.ones(len(arrays), bool), arrays.once("encoder", recipe.fit, arrays)[0]
    nothing = Examples(examples.written.clear(), examples.cells.clear())
    return TableFold(encoder, examples.cells, everything, nothing, np.zeros(0), source, arrays)


def _streamed(sample: Sample, recipe: Recipe, request: SplitRequest, map: Map) -> Dataset:
    table = sample.table
    split, plan = request.split_streamed(sample, recipe)
    found = survey(sample, plan, map, recipe.class_weight)
    _require_weight(table, found.summary.weight, found.notes)
    recipe = replace(recipe, plan=plan, labels=found.summary.labels)
    fold, fitted = streamed_fold(table, found, recipe)
    table.check_rows(found.rows, found.notes)
    findings = [*found.notes.findings(), *fitted, *_left_out(plan, fold.encoder.features)]
    cells = stacked([found.training, found.validation.cells])
    whole, sources = partial(_streamed_whole, table, recipe), {table.name: table.fingerprint()}
    return Dataset(table.name, found.rows, recipe, cells, split, [fold], whole, findings, True, sources)


def _streamed_whole(table: DataTable, recipe: Recipe) -> TableFold:
    plan = replace(recipe.plan, split=replace(recipe.plan.split, fraction=0.0, by=None))
    return streamed_fold(table, survey(Sample.of(table), plan, map, recipe.class_weight), recipe)[0]


def _with_validation(dataset: Dataset, table: DataTable) -> Dataset:
    [fold], target = dataset.folds, dataset.target
    held_out, findings = read_validation(table, dataset.features, target, dataset.recipe.plan.weight)
    fold = replace(fold, held_out=held_out, units=np.arange(held_out.cells.height))
    sources = {**dataset.sources, f"{table.name} (validation)": table.fingerprint()}
    return replace(dataset, folds=[fold], findings=dataset.findings + findings, sources=sources)


def _require_weight(table: DataTable, weight: float, notes: Notes) -> None:
    if not weight and notes.of("zero-weight"):
        raise InputError(f"{table.name} has no training row with a weight above 0.")


def _left_out(plan: Plan, features: Features) -> list[Finding]:
    unused = [column.name for column in plan.inputs if column.name not in features.inputs]
    message = f"Left out {listed(unused)}: in the training rows, constant, empty or never the same twice."
    return [Finding("columns-left-out", message)] if unused else []
