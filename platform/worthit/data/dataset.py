"""From a user's data to what training needs."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from worthit.data.encoding import Encoder
from worthit.data.examples import Examples, Plan, needs_classes
from worthit.data.exposure import record_split
from worthit.data.features.matrix import Features
from worthit.data.features.target import Target, Task
from worthit.data.files.notes import listed
from worthit.data.files.options import Read
from worthit.data.files.sampling import Sample
from worthit.data.files.table import Table, open_table, stacked
from worthit.data.holdout import validation_fraction
from worthit.data.leaks import find_leaks
from worthit.data.parsing.columns import Column
from worthit.data.parsing.matching import Original
from worthit.data.profiles import profile_of
from worthit.data.roles import make_plan, target_name
from worthit.data.streaming import FileSource, SharedSource, UnorderedSource
from worthit.data.survey import Map, Survey, is_remote, survey
from worthit.data.validation import read_validation
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training import ClassWeight, Source

# A matrix with more values than this is float32, which halves the memory and the time of a pass.
_MOST_FLOAT64_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and target fitted on the training rows, and both sides ready for a model.

    `validation_rows` are the rows of `validation` with the user's own columns, for scoring another model on them.
    `profile` and `split` are JSON, for `compare_profiles` and `may_have_trained_on`.
    """

    name: str
    rows: int
    features: Features
    target: Target
    train: Source
    validation: Source | None
    validation_rows: pl.DataFrame
    findings: list[Finding]
    fingerprint: str
    profile: Mapping[str, Any]
    split: Mapping[str, Any]
    # With `keep_rows`: the encoder, and the parsed cells of the training and the validation rows.
    parsed: tuple[Encoder, pl.DataFrame, pl.DataFrame] | None = None

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def streamed(self) -> bool:
        return isinstance(self.train, FileSource)


def load_dataset(
    data: Any,
    target: str | int | None = None,
    *,
    drop: str | Iterable[str | int] = (),
    validation: Any = 0.2,
    seed: int = 0,
    weight: str | int | None = None,
    class_weight: ClassWeight | None = None,
    read: Read = None,
    task: str | None = None,
    map: Map = map,
    keep_rows: bool = False,
) -> Dataset:
    """Reads a file, glob, folder or data frame. One that is too large for memory is streamed.

    `validation` is a fraction of the rows, or data of its own. `task` is "regression" or "classification", if the
    target is not to decide. The statistics of streamed data are gathered through `map`, which may be a cluster's.
    A row counts as many times as its `weight`, times its class's, in every statistic and on both sides.
    """
    fraction = validation_fraction(validation)
    drop = [drop] if isinstance(drop, str | int) else list(drop)
    table = open_table(data, read, [] if target is None else [target, *drop])
    name = target_name(table, target)
    dropped = {table.column(reference, "column to drop") for reference in drop}
    weight_name = None if weight is None else table.column(weight, "weight column")
    if name in {*dropped, weight_name}:
        raise InputError(f"Column {name!r} is the target, so it can be neither dropped nor the weight.")
    separate = None if fraction is not None else open_table(validation, table.options, table.columns)

    sample = Sample.of(table)
    plan, planned = make_plan(sample, name, dropped, weight_name, task, fraction or 0.0, seed)
    found = survey(sample, plan, map, class_weight)
    plan = found.plan
    encoder, fitted = _fit(table, plan, found, task)
    features, cells = encoder.features, found.training.cells
    findings = [*table.heading_findings, *found.notes.findings(), *planned, *fitted]
    y = encoder.target.to_model(cells.get_column(name))
    findings += find_leaks(features.columns, cells, y, len(encoder.target.classes), name)

    held_out, fingerprint = found.validation, table.fingerprint()
    if separate is not None:
        held_out, noticed = read_validation(separate, features, encoder.target, plan.weight)
        findings += noticed
        fingerprint = hashlib.sha256((fingerprint + separate.fingerprint()).encode()).hexdigest()[:32]
    elif fraction and not held_out.cells.height:
        findings.append(
            Finding("no-validation", f"Of the {found.rows:,} rows, none could be held out for validation.")
        )
    held_out, unscored = _of_trained_classes(held_out, found, encoder.target)
    findings += unscored
    return Dataset(
        table.name,
        found.rows,
        features,
        encoder.target,
        _training_source(table, encoder, found, map),
        encoder.source(held_out.cells) if held_out.cells.height else None,
        _unambiguous(held_out, plan.columns),
        findings,
        fingerprint,
        profile_of([*plan.inputs, plan.target], stacked([cells, found.validation.cells]), found.rows),
        record_split(
            plan.split,
            features.columns,
            plan.target,
            (cells, held_out.cells),
            found.held_out is not None,
            separate is not None,
        ),
        (encoder, cells, held_out.cells) if keep_rows else None,
    )


def _fit(table: Table, plan: Plan, found: Survey, task: str | None) -> tuple[Encoder, list[Finding]]:
    summary, name = found.summary, plan.target.name
    if not summary.weight and (found.rows or found.notes.of("zero-weight")):
        raise InputError(f"{table.name} has no training row with a weight above 0.")
    target, findings = Target.fit(plan.target, summary.labels, summary.moments, task)
    table.check_rows(found.rows, found.notes)
    if plan.class_weights is not None and not target.classes:
        raise needs_classes(name)
    features = Features.fit(
        Original(list(table.columns), table.has_header, name, table.heading.separator),
        plan.inputs,
        summary.features,
    )
    used = features.inputs
    unused = [column.name for column in plan.inputs if column.name not in used]
    if len(table.columns) == 1:
        raise InputError(
            f"{table.name} has only the column {name!r}. If it has more, set --read separator=CHARACTER."
        )
    if not used:
        raise InputError(
            f"{table.name} has nothing to learn from: each other column is dropped, an id, constant or empty."
        )
    if unused:
        message = f"Left out {listed(unused)}: in the training rows, constant, empty or never the same twice."
        findings.append(Finding("columns-left-out", message))
    small = (
        found.held_out is not None and found.training_rows * features.values_per_row <= _MOST_FLOAT64_VALUES
    )
    return Encoder(plan, features, target, np.float64 if small else np.float32), findings


def _training_source(table: Table, encoder: Encoder, found: Survey, map: Map) -> Source:
    if found.held_out is None:
        weight = found.summary.weight * found.training_rows / found.summary.moments.rows
        kind = FileSource if found.ordered else UnorderedSource
        return kind(encoder, table.partitions, found.training_rows, weight)
    if is_remote(map, table):
        return SharedSource(encoder, encoder.batch(found.training.cells), table.partitions, found.held_out)
    return encoder.source(found.training.cells)


def _of_trained_classes(held_out: Examples, found: Survey, target: Target) -> tuple[Examples, list[Finding]]:
    """Rows of a class that training lacks would only measure how small a model can make a probability."""
    if not target.classes or not found.summary.trained:
        return held_out, []
    trained = target.to_model(pl.Series(list(found.summary.trained)))
    unseen = [label for index, label in enumerate(target.classes) if index not in trained]
    if not unseen:
        return held_out, []
    cause = f"Only held-out rows have {listed(unseen)} in the target {target.name!r}"
    action = "Get more such rows, mend the label if it is a mistake, or set --validation 0 to train on all."
    if len(trained) < 2:
        raise InputError(f"{cause}, which leaves one class to train on. {action}")
    message = f"{cause}. The model cannot predict that, and those rows are not scored."
    scored = np.isin(target.to_model(held_out.cells.get_column(target.name)), trained)
    return held_out.filter(scored), [Finding("class-not-trained", message, action)]


def _unambiguous(examples: Examples, columns: Sequence[Column]) -> pl.DataFrame:
    """The rows as written, but with numbers and dates parsed: out of their file, 1.234 could be misread."""
    written, parsed = examples.written.to_dict(), examples.cells.to_dict()
    for column in columns:
        if column.name in parsed and column.kind in ("number", "date"):
            cells = parsed[column.name]
            written[column.name] = (
                cells if column.kind == "number" else (cells * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
            )
    return pl.DataFrame(written)
