"""How a table is read, without training on it. This is no flow, and loads neither Prefect nor MLflow."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import polars as pl

from worthit.data import DataTable, as_text, infer_columns, open_table, stacked
from worthit.data.features.arrays import Arrays
from worthit.data.features.moments import Moments
from worthit.data.features.target import LabelCounts, Target, as_target
from worthit.data.files.notes import Notes
from worthit.data.files.sampling import Sample
from worthit.data.files.textfile import TextFile
from worthit.data.parsing.columns import Column, missing_target, parse_rows
from worthit.data.parsing.ids import find_ids, ids_finding
from worthit.findings import Finding

# A larger table is judged by a sample, so that the answer comes at once.
_MOST_CELLS = 2_000_000
_EXAMPLES = 3


@dataclass(frozen=True)
class InspectedColumn:
    """`examples` are cells as written, and `values` the same as read. Of numbers and dates, the range is given."""

    name: str
    kind: str
    examples: list[str]
    values: list[Any]
    missing: int
    low: float | str | None
    high: float | str | None


@dataclass(frozen=True)
class Inspection:
    """If fewer rows were read than there are, `rows` counts blank lines too, and all else is of the rows read."""

    rows: int
    rows_read: int
    layout: dict[str, Any]
    columns: list[InspectedColumn]
    target: dict[str, Any] | None
    findings: list[Finding]


def inspect(data: Any, target: str | int | None = None, read: Any = None) -> Inspection:
    """The layout of a file, glob, folder or data frame, what each column holds, and what was odd."""
    table = open_table(data, read, [] if target is None else [target])
    name = table.heading.target or (None if target is None else table.column(target, "target column"))
    sample = Sample.of(table)
    columns, findings = infer_columns(sample)
    columns = [as_target(each, sample.frame[name], None) if each.name == name else each for each in columns]
    whole = sample.whole or table.rows * len(columns) <= _MOST_CELLS
    notes, parts = Notes(), []
    for rows in table.scan() if whole else sample.parts:
        cells, odd = parse_rows(rows, columns, table.options)
        notes.add([*rows.notes, *(note for note in odd if note.column != name)])
        if name and cells[name].has_nulls():
            notes.add([missing_target(rows, cells[name])])
        parts.append((rows.frame, cells))
    written, parsed = (stacked(frames) for frames in zip(*parts, strict=True))
    table.check_rows(written.height, notes)
    asked = {table.column(reference) for reference in table.options.kinds()}
    ids = [each for each in find_ids([c for c in columns if c.name != name], parsed) if each not in asked]
    findings = [*table.heading_findings, *notes.findings(), *findings, *ids_finding(ids)]
    described = None
    for column in columns:
        if column.name == name:
            labels = reduce(add, (LabelCounts.of(column, frame[name], cells[name]) for frame, cells in parts))
            fitted, noticed = Target.fit(column, labels, Moments.of(Arrays(parsed).measures([column])), None)
            described, findings = (
                {"name": name, "task": fitted.task, "classes": fitted.classes},
                findings + noticed,
            )
    inspected = [
        _inspected(column, "id" if column.name in ids else column.kind, *cells)
        for column, *cells in zip(columns, written, parsed, strict=True)
    ]
    rows_read = written.height
    return Inspection(
        rows_read if whole else table.rows, rows_read, _layout(table), inspected, described, findings
    )


def _layout(table: DataTable) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "files": sum(bool(file.path) for file in table.parts),
        "header": table.has_header,
    }
    if isinstance(text := table.parts[0].contents, TextFile):
        layout |= {"encoding": text.encoding or "ascii", "first_line": text.layout.skip + 1}
    return layout | ({"separator": table.heading.separator} if table.heading.separator else {})


def _inspected(column: Column, kind: str, written: pl.Series, parsed: pl.Series) -> InspectedColumn:
    rows = parsed.head(1000).is_not_null().arg_true()
    if column.kind == "vector":
        examples = [
            " ".join("{index}:{value:g}".format(**pair) for pair in parsed[row].head(5))
            for row in rows[:_EXAMPLES]
        ]
        return InspectedColumn(column.name, kind, examples, list(examples), parsed.null_count(), None, None)
    rows = rows.filter(parsed.gather(rows).is_first_distinct()).head(_EXAMPLES)
    values, ends = parsed.gather(rows), pl.Series([None, None])
    if column.kind in ("number", "date"):
        ends = pl.Series([parsed.min(), parsed.max()], dtype=pl.Float64)
    if column.kind == "date":
        values, ends = (
            pl.from_epoch(each.cast(pl.Int64)).dt.to_string("%F %T").str.strip_suffix(" 00:00:00")
            for each in (values, ends)
        )
    examples = as_text(written.gather(rows)).to_list()
    return InspectedColumn(column.name, kind, examples, values.to_list(), parsed.null_count(), *ends)
