"""The fitted encoding from a table's columns to a matrix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, reduce
from itertools import accumulate
from operator import add
from typing import Any

import numpy as np
import polars as pl

from worthit.data.features.arrays import Arrays, Terms
from worthit.data.features.moments import Moments
from worthit.data.features.numeric import Numeric
from worthit.data.features.one_hot import Counts, OneHot
from worthit.data.features.vectors import Sums, Vectors
from worthit.data.files.contracts import Wanted
from worthit.data.files.limits import check_format
from worthit.data.files.notes import Note, Notes, shown
from worthit.data.files.options import Read
from worthit.data.files.partition import PartitionRows
from worthit.data.parsing.columns import Column, parse_rows, plain_numbers
from worthit.data.parsing.matching import Original
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.workspace import collector_paused

FORMAT = 2

_STORED_AS = {"values": "levels"}
_ALWAYS_DENSE_WIDTH = 64
_LEAST_DENSITY = 0.25
_BATCH_VALUES = 2**23


@dataclass(frozen=True)
class Statistics:
    """All that the features need to know of some training rows. Those of two sets of rows add up."""

    moments: Moments
    by_column: Mapping[str, Any]

    @classmethod
    def of(cls, columns: Sequence[Column], cells: Arrays, weights: np.ndarray | None = None) -> "Statistics":
        """A row of weight w counts as w rows."""
        by_column = {
            column.name: (Sums if column.kind == "vector" else Counts).of(
                cells.terms(column.name, column.kind), weights
            )
            for column in columns
            if column.kind not in ("number", "date")
        }
        return cls(Moments.of(cells.measures(columns), cells.rows, weights), by_column)

    def __add__(self, other: "Statistics") -> "Statistics":
        by_column = {name: own + other.by_column[name] for name, own in self.by_column.items()}
        return Statistics(self.moments + other.moments, by_column)


@dataclass(frozen=True)
class Features:
    """The numeric features come first, then those of each category, text or vector column."""

    original: Original
    columns: list[Column]
    numeric: Numeric
    groups: list[OneHot | Vectors]

    @classmethod
    def fit(cls, original: Original, columns: Sequence[Column], statistics: Statistics) -> "Features":
        """A column that gives no feature, such as a constant one, is left out of `columns`."""
        groups: list[OneHot | Vectors] = [
            (Vectors if column.kind == "vector" else OneHot).fit(column, statistics.by_column[column.name])
            for column in columns
            if column.name in statistics.by_column
        ]
        groups = [group for group in groups if group.width]
        numeric, used = Numeric.fit(columns, statistics.moments)
        used |= {group.column for group in groups}
        return cls(original, [column for column in columns if column.name in used], numeric, groups)

    @cached_property
    def width(self) -> int:
        return len(self.numeric.names) + sum(group.width for group in self.groups)

    @property
    def names(self) -> list[str]:
        return self.numeric.names + [name for group in self.groups for name in group.names]

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The kind of each column that a prediction needs."""
        return {column.name: column.kind for column in self.columns}

    @property
    def sparse(self) -> bool:
        return self.width > _ALWAYS_DENSE_WIDTH and self._filled < _LEAST_DENSITY * self.width

    @property
    def values_per_row(self) -> float:
        """How many numbers the matrix stores for a row, counting a sparse one's indices."""
        return 2 * self._filled if self.sparse else self.width

    @property
    def _filled(self) -> float:
        return len(self.numeric.names) + sum(group.filled for group in self.groups)

    def encode(self, cells: pl.DataFrame | Arrays, dtype: type = np.float64) -> Any:
        """The matrix of parsed cells: C-ordered, or CSR if `sparse`."""
        cells = Arrays.of(cells)
        if self.sparse:
            return self._sparse(cells, dtype)
        matrix: np.ndarray = (np.zeros if self.groups else np.empty)((len(cells), self.width), dtype)
        self.numeric.write(self.columns, cells, matrix)
        for first, group in self._placed_groups:
            if isinstance(group, OneHot) and group.kind == "category" and dtype == np.float32:
                from worthit.data.features.kernels import mark

                keys, codes, *_ = cells.whole.terms(group.column, group.kind)
                mark(codes, cells.row_numbers, group.places_of_keys(keys), first, matrix)
                continue
            row, column, value = group.entries(cells.terms(group.column, group.kind))
            np.add.at(matrix.reshape(-1), row * self.width + (column + first), np.asarray(value, dtype))
        return matrix

    def _sparse(self, cells: Arrays, dtype: type) -> Any:
        """Numbers and categories take the same room in each row, so they are written in place."""
        from scipy import sparse

        shape, place, parts = (len(cells), self.width), len(self.numeric.names), []
        size = place + sum(group.kind == "category" for group in self.groups)
        values: np.ndarray = np.empty((len(cells), size), dtype)
        columns = np.tile(np.arange(size, dtype=np.int32), (len(cells), 1))
        self.numeric.write(self.columns, cells, values)
        for first, group in self._placed_groups:
            terms = cells.terms(group.column, group.kind)
            if isinstance(group, OneHot) and group.kind == "category":
                found = group.places(terms)
                values[:, place], columns[:, place], place = found >= 0, first + found.clip(0), place + 1
            else:
                row, column, value = group.entries(terms)
                value = np.broadcast_to(np.asarray(value, dtype), row.shape)
                parts.append(sparse.csr_matrix((value, (row, column + first)), shape))
        if size or not parts:
            starts = np.arange(len(cells) + 1) * size
            parts.append(sparse.csr_matrix((values.ravel(), columns.ravel(), starts), shape))
        encoded = reduce(add, parts)
        if (encoded.data == 0).any():
            encoded.eliminate_zeros()
        return encoded

    @cached_property
    def _placed_groups(self) -> list[tuple[int, OneHot | Vectors]]:
        firsts = accumulate((group.width for group in self.groups), initial=len(self.numeric.names))
        return list(zip(firsts, self.groups, strict=False))

    def parsed(
        self, data: Any, read: Read = None, findings: list[Finding] | None = None
    ) -> Iterator[pl.DataFrame]:
        """The parsed cells of any file or frame, a row for each of its rows. `findings` is filled at the end."""
        table, columns = self.original.open(data, read, self.columns)
        notes, total = Notes(), 0
        for rows in table.scan(every_row=True, wanted=Wanted(numbers=plain_numbers(columns))):
            cells, odd = parse_rows(rows, columns, table.options)
            notes.add([*odd, *self._unseen(rows, cells)])
            total += cells.height
            refuse_changed_kinds(notes, columns, total)
            yield from cells.iter_slices(max(1, int(_BATCH_VALUES / max(1, self.values_per_row))))
        if findings is not None:
            findings += table.findings + [
                replace(finding, action="Mend the file.") if finding.code == "odd-cells" else finding
                for finding in notes.findings()
            ]

    def _unseen(self, rows: PartitionRows, cells: pl.DataFrame) -> Iterator[Note]:
        for group in self.groups:
            if isinstance(group, OneHot) and group.kind == "category":
                unseen = group.unseen(Terms.of("category", cells.get_column(group.column)))
                if unseen.size:
                    first, written = int(unseen[0]), rows.frame.get_column(group.column)
                    _refuse_rounded_ids(rows, written)
                    example = shown(written[first])
                    yield Note("unseen-category", unseen.size, rows.place(first), example, group.column)

    @collector_paused()
    def read(self, data: Any, read: Read = None) -> tuple[Any, list[Finding]]:
        """The whole matrix for any file or frame, and what was odd in it."""
        findings: list[Finding] = []
        return stacked_matrices(list(map(self.encode, self.parsed(data, read, findings)))), findings

    def in_user_units(
        self, weights: np.ndarray, intercept: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """A linear model's weights, one row a feature, as they apply to the columns as written."""
        flags = len(self.numeric.flagged)
        units = [(self.numeric.mean, self.numeric.scale), ([0.0] * flags, [1.0] * flags)]
        mean, scale = map(np.concatenate, zip(*units, *(group.units() for group in self.groups), strict=True))
        coefficients = (np.asarray(weights, np.float64).T / scale).T
        return coefficients, np.asarray(intercept, np.float64) - mean @ coefficients

    def to_json(self) -> dict[str, Any]:
        groups = [
            {_STORED_AS.get(field.name, field.name): getattr(group, field.name) for field in fields(group)}
            for group in self.groups
        ]
        # `asdict` would copy a million indices one by one.
        return {"format": FORMAT, **asdict(replace(self, groups=[])), "groups": groups}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Features":
        check_format("The model's description of its features", stored["format"], FORMAT)
        return cls(
            Original(**stored["original"]),
            [Column(**column) for column in stored["columns"]],
            Numeric(**stored["numeric"]),
            [_group_from_json(group) for group in stored["groups"]],
        )


def _group_from_json(stored: Mapping[str, Any]) -> OneHot | Vectors:
    kind = OneHot if "levels" in stored else Vectors
    return kind(*(stored[_STORED_AS.get(field.name, field.name)] for field in fields(kind)))


def _refuse_rounded_ids(rows: PartitionRows, written: pl.Series) -> None:
    """pandas makes floats of a column of whole numbers as soon as one is missing."""
    for row in (written.fill_nan(None).abs() > 2**53).arg_true().head(1) if written.dtype.is_float() else ():
        raise InputError(
            f"Column {written.name!r} has the float {written[row]} at {rows.place(row)}, which has lost the last "
            "digits of its id. Give long ids as text."
        )


def refuse_changed_kinds(notes: Notes, columns: Sequence[Column], rows: int) -> None:
    """A column that is mostly unreadable is some other column, and reading it as missing would hide that."""
    for note in notes.of("odd-cells"):
        if 2 * note.count > rows:
            kind = next(column.kind for column in columns if column.name == note.column)
            raise InputError(
                f"Column {note.column!r} held {kind}s in training, but {note.place} has {note.example}, and "
                f"{note.count:,} of {rows:,} cells are no {kind}. Check the columns; leave a missing value empty."
            )


def stacked_matrices(matrices: Sequence[Any]) -> Any:
    if len(matrices) == 1:
        return matrices[0]
    if isinstance(matrices[0], np.ndarray):
        return np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack(matrices, format="csr")
