"""Validation rows that come from a file of their own."""

import numpy as np

from worthit.data.examples import Examples, Plan
from worthit.data.features.matrix import Features, refuse_changed_kinds
from worthit.data.features.target import Target
from worthit.data.files.names import match_columns
from worthit.data.files.notes import Note, Notes, listed, shown
from worthit.data.files.sampling import Sample
from worthit.data.files.table import DataTable
from worthit.data.parsing.columns import Column
from worthit.data.split import HoldoutRule
from worthit.errors import InputError
from worthit.findings import Finding


def read_validation(
    table: DataTable, features: Features, target: Target, weight: Column | None
) -> tuple[Examples, list[Finding]]:
    """Its rows with a label that training knows: all of them, or a fair sample if they do not fit in memory."""
    original = features.original
    weighted = weight and (
        match_columns(table.columns, [weight.name]) or len(table.columns) == len(original.columns)
    )
    weights = [weight] if weight and weighted else []
    table, (column, *inputs) = original.open(
        table, None, [target.column, *features.columns, *weights], others=True
    )
    plan = Plan(inputs, column, HoldoutRule((), 0, 0), table.options, inputs[-1] if weights else None)
    share = table.options.memory_mb * 2**20 / (table.rows * Sample.of(table).row_bytes)
    notes, parts, total, random = Notes(), [], 0, np.random.default_rng(0)
    for partition in table.partitions:
        examples, rows = plan.parse(table.read_partition(partition, plan.wanted))
        notes.add(rows.notes)
        known = ~np.isnan(target.to_model(examples.cells.get_column(column.name)))
        total += known.size
        if not known.all():
            first = int(known.argmin())
            label = shown(examples.written.get_column(column.name)[first])
            notes.add([Note("unknown-labels", int((~known).sum()), rows.place(first), label, column.name)])
        parts.append(
            examples.filter(known)
            if share >= 1
            else examples.extract(known & (random.random(known.size) < share))
        )
    for note in notes.of("unknown-labels") + notes.of("missing-target"):
        if not total or (note.code == "unknown-labels" and 2 * note.count > total):
            expected = f"the labels {listed(target.classes)}" if target.classes else "numbers"
            raise InputError(
                f"The validation data cannot be scored: training has {expected} in {column.name!r}, but "
                f"{note.place} has {note.example or 'nothing'}, and most rows are like it."
            )
    table.check_rows(total, notes)
    refuse_changed_kinds(notes, inputs, total)
    return Examples.joined(parts), table.findings + notes.findings()
