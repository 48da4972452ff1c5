"""Gives each column its role: target, weight, input, or left out."""

from dataclasses import replace

import polars as pl

from worthit.data.examples import Plan
from worthit.data.features.target import as_target, refuse_spoiled_numbers
from worthit.data.files.names import match_columns
from worthit.data.files.notes import listed
from worthit.data.files.sampling import HEAD_ROWS, Sample
from worthit.data.files.table import DataTable, stacked
from worthit.data.parsing.columns import parse_rows
from worthit.data.parsing.ids import find_ids, ids_finding
from worthit.data.parsing.kinds import infer_columns
from worthit.data.split import HoldoutRule
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training import in_threads


def make_plan(
    sample: Sample,
    target: str,
    dropped: set[str],
    weight: str | None,
    task: str | None,
    fraction: float,
    seed: int,
    split_by: str | None = None,
) -> tuple[Plan, list[Finding]]:
    table = sample.table
    columns, findings = infer_columns(sample, dropped)
    by_name = {column.name: column for column in columns}
    outcome = as_target(by_name.pop(target), sample.frame.get_column(target), task)
    for mixed in [one for one in findings if one.code == "mixed-column" and one.evidence["column"] == target]:
        if outcome.kind == "number":
            findings.remove(mixed)
        elif task is None:
            refuse_spoiled_numbers(sample.frame.get_column(target), mixed.evidence["place"])
    others = list(by_name.values())
    parsed = in_threads(lambda part: parse_rows(part, [*others, outcome], table.options)[0], sample.parts, 2)
    cells = stacked(list(parsed))
    asked = {table.column(reference) for reference in table.options.kinds()}
    ids = [
        name
        for name in find_ids(others, cells)
        if name not in dropped and name not in asked and name != weight
    ]
    findings += ids_finding(ids)
    # Dropped columns count in the split, so that runs with and without a column are scored on the same rows.
    unhashed = set(find_ids(others, cells.head(HEAD_ROWS)))
    hashed = [column for column in others if column.name not in unhashed]
    left_out = {*dropped, *ids, weight}
    inputs = [column for column in others if column.name not in left_out]
    weights = replace(by_name[weight], kind="number") if weight else None
    unused = [column for column in others if column.name in {*dropped, split_by} and column not in inputs]
    rule = HoldoutRule(hashed, fraction, seed).adapted_to(cells, streamed=not sample.fits_in_memory)
    spelled = frozenset(one.name for one in sample.frame if one.dtype == pl.String).difference(sample.floats)
    return Plan(inputs, outcome, rule, table.options, weights, unused=unused, spelled=spelled), findings


def target_name(table: DataTable, reference: str | int | None) -> str:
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
