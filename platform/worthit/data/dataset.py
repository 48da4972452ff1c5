"""From a user's data to what training needs."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from worthit.data.columns import Column, parse_rows
from worthit.data.examples import Examples, Plan
from worthit.data.features import Features
from worthit.data.ids import find_ids
from worthit.data.kinds import infer_columns
from worthit.data.leaks import find_leaks
from worthit.data.matching import Original
from worthit.data.names import match_columns
from worthit.data.notes import listed
from worthit.data.options import Read
from worthit.data.profiles import profile_of
from worthit.data.sampling import HEAD_ROWS, Sample
from worthit.data.split import Split
from worthit.data.streaming import Encoder, FileSource
from worthit.data.survey import Map, survey
from worthit.data.table import Table, open_table, stacked
from worthit.data.target import Target, Task, as_target
from worthit.data.validation import read_validation
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training import ArraySource, Batch, Source

# A matrix with more values than this is float32, which halves the memory and the time of a pass.
_MOST_FLOAT64_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and target fitted on the training rows, and both sides ready for a model.

    `validation_rows` are the rows of `validation` with the user's own columns, for scoring another model on them.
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
    read: Read = None,
    task: str | None = None,
    map: Map = map,
) -> Dataset:
    """Reads a file, glob, folder or data frame. One that is too large for memory is streamed.

    `validation` is a fraction of the rows, or data of its own. `task` is "regression" or "classification", if the
    target is not to decide. The statistics of streamed data are gathered through `map`, which may be a cluster's.
    """
    fraction = _fraction(validation)
    drop = [drop] if isinstance(drop, str | int) else list(drop)
    table = open_table(data, read, [] if target is None else [target, *drop])
    name = _target_name(table, target)
    dropped = {table.column(reference, "column to drop") for reference in drop}
    if name in dropped:
        raise InputError(f"Column {name!r} is the target, so it cannot be dropped.")
    separate = None if fraction is not None else open_table(validation, table.options, table.columns)
    sample = Sample.of(table)
    plan, described, findings = _plan(sample, name, dropped, task, fraction or 0.0, seed)
    found = survey(sample, plan, map)
    fitted, said = Target.fit(plan.target, found.summary.labels, found.summary.moments, task)
    table.check_rows(found.rows, found.notes)
    original = Original(list(table.columns), table.has_header, name)
    features = Features.fit(original, plan.inputs, found.summary.features)
    if not features.width:
        raise InputError(f"{table.name} has nothing to learn from: {_why_empty(table, name, dropped)}.")
    findings = [*table.heading_findings, *found.notes.findings(), *findings, *_unused(plan, features), *said]
    held_out = found.validation
    if separate is not None:
        held_out, said = read_validation(separate, features, fitted)
        findings += said
    elif fraction and not held_out.cells.height:
        findings.append(
            Finding("no-validation", f"With {found.rows} rows, none can be held out for validation.")
        )
    small = found.whole and found.training_rows * features.values_per_row <= _MOST_FLOAT64_VALUES
    dtype = np.float64 if small else np.float32
    train: Source
    if found.whole:
        train = _in_memory(found.training, features, fitted, dtype)
    else:
        train = FileSource(Encoder(plan, features, fitted), table.pieces, found.training_rows, found.ordered)
    y = fitted.to_model(found.training.cells.get_column(name))
    findings += find_leaks(features.columns, found.training.cells, y, len(fitted.classes), name)
    digests = [each.fingerprint() for each in (table, separate) if each is not None]
    return Dataset(
        table.name,
        found.rows,
        features,
        fitted,
        train,
        _in_memory(held_out, features, fitted, dtype) if held_out.cells.height else None,
        _unambiguous(held_out, described),
        findings,
        digests[0] if separate is None else hashlib.sha256("".join(digests).encode()).hexdigest()[:32],
        profile_of(
            [*plan.inputs, plan.target], stacked([found.training.cells, found.validation.cells]), found.rows
        ),
    )


def _fraction(validation: Any) -> float | None:
    """None if it is data."""
    if validation is None:
        return 0.0
    if not isinstance(validation, str | int | float) or os.path.exists(str(validation)):  # noqa: PTH110
        return None
    try:
        fraction = float(validation)
    except ValueError:
        return None
    if not 0 <= fraction < 1:
        raise InputError(
            f"--validation must be a file, or a fraction from 0 to below 1 such as 0.2, but got {validation}."
        )
    return fraction


def _target_name(table: Table, reference: str | int | None) -> str:
    own = table.heading.target
    if own and (
        reference is None
        or not (str(reference).isdecimal() or match_columns(table.columns, [str(reference)]))
    ):
        return own
    if reference is None:
        raise InputError(
            f"Name the column to predict with --target. The columns are {listed(table.columns, 30)}."
        )
    return table.column(reference, "target column")


def _plan(
    sample: Sample, name: str, dropped: set[str], task: str | None, fraction: float, seed: int
) -> tuple[Plan, list[Column], list[Finding]]:
    table = sample.table
    columns, findings = infer_columns(sample, dropped)
    target = as_target(columns[table.columns.index(name)], sample.frame.get_column(name), task)
    others = [column for column in columns if column.name != name]
    cells = stacked([parse_rows(part, [*others, target], table.options)[0] for part in sample.parts])
    asked = {table.column(reference) for reference in table.options.kinds()}
    ids = [each for each in find_ids(others, cells) if each not in dropped and each not in asked]
    if ids:
        message = f"Left out {listed(ids)}, which only name{'s' * (len(ids) == 1)} the rows."
        findings.append(
            Finding("ids-left-out", message, "To use one, set --read number=COLUMN or category=COLUMN.")
        )
    # Dropped columns count in the split, so that runs with and without a column are scored on the same rows.
    unhashed = set(find_ids(others, cells.head(HEAD_ROWS)))
    hashed = [column for column in (*others, target) if column.name not in unhashed]
    split = Split(hashed, fraction, seed).adapted_to(cells) if fraction else Split((), 0, seed)
    left_out = dropped.union(ids)
    inputs = [column for column in others if column.name not in left_out]
    return Plan(inputs, target, split, table.options), [*others, target], findings


def _why_empty(table: Table, name: str, dropped: set[str]) -> str:
    if len(table.columns) == 1:
        return f"its only column is {name!r}. If the cells have a separator, set --read separator=CHARACTER"
    others = [column for column in table.columns if column != name and column not in dropped]
    return f"{listed(others)} are ids, constant or empty" if others else "every other column was dropped"


def _unused(plan: Plan, features: Features) -> list[Finding]:
    used = features.inputs
    names = [column.name for column in plan.inputs if column.name not in used]
    message = f"Left out {listed(names)}: in the training rows, constant, empty or never the same twice."
    return [Finding("columns-left-out", message)] if names else []


def _in_memory(examples: Examples, features: Features, target: Target, dtype: type) -> Source:
    y = target.to_model(examples.cells.get_column(target.name), dtype)
    return ArraySource(
        Batch(features.encode(examples.cells, dtype), np.array(y)), len(target.classes), target.scale**2
    )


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
