"""Reads a new table under the column names, kinds and order that training had."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from worthit.data.files.names import match_columns
from worthit.data.files.notes import counted, listed
from worthit.data.files.options import Read
from worthit.data.files.sampling import Sample
from worthit.data.files.table import DataTable, open_table
from worthit.data.parsing.columns import Column
from worthit.data.parsing.conventions import Conventions
from worthit.errors import InputError


@dataclass(frozen=True)
class Original:
    """The columns of the training table, including those that the model does not use."""

    columns: list[str]
    has_header: bool
    target: str
    separator: str = ""

    def open(
        self, data: Any, read: Read, needed: Sequence[Column], others: bool = False
    ) -> tuple[DataTable, list[Column]]:
        """The table under training's names, and the needed columns in its own spelling of numbers and dates.

        It has just those columns and a row for every record, to predict. With the `others`, it is read as in training.
        """
        table = open_table(data, read, self.columns)
        only_text = [column.kind for column in needed] == ["text"]
        named = table.has_header and (self.has_header or match_columns(table.columns, self.columns))
        if only_text and not named and table.heading.separator not in ("", "\t", self.separator):
            # Bare lines of text have commas of their own.
            separator, header = table.options.separator or "none", bool(table.options.header)
            table = open_table(data, replace(table.options, separator=separator, header=header), self.columns)
        names = [column.name for column in needed]
        matches = self._match(table, names)
        taken = {*matches, *matches.values()}
        unknown = {name: name for name in table.columns if name not in taken}
        table = table.select(
            matches | unknown if others else {name: matches[name] for name in names}, not others
        )
        conventions = Conventions(Sample.of(table), needed, self.separator)
        return table, [conventions.settle(column) for column in needed]

    def _match(self, table: DataTable, needed: list[str]) -> dict[str, str]:
        matches = match_columns(table.columns, self.columns) if table.has_header else {}
        absent = [name for name in needed if name not in matches]
        if not absent:
            return matches
        if matches or (table.has_header and self.has_header):
            others = [name for name in table.columns if name not in matches.values()]
            raise InputError(
                f"{table.name} lacks the column{'s' * (len(absent) > 1)} {listed(absent)}, which the model needs."
                + (f" It has {listed(others)}, which the model does not know." if others else "")
            )
        inputs = [name for name in self.columns if name != self.target]
        for present in _without_empty_ends(table):
            for names in (self.columns, inputs, needed):
                if len(names) == len(present) and set(needed) <= set(names):
                    return dict(zip(names, present, strict=True))
        raise InputError(
            f"{table.name} has {counted(len(table.columns), 'column')}, and no names that the model knows. Give the "
            f"{len(self.columns)} columns of the training data in their order, with or without the target, "
            f"or a header that names {listed(needed)}."
        )


def _without_empty_ends(table: DataTable) -> list[tuple[str, ...]]:
    """Its columns; and the same less the last, if that is only the trace of a separator at the end of each line."""
    empty_end = (
        bool(table.partitions) and not table.read_partition(table.partitions[0]).frame.to_series(-1).count()
    )
    return [table.columns, table.columns[:-1]][: 1 + empty_end]
