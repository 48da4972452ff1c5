"""Finds the header, and what stands above and below it, in the first rows of a text file or worksheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

from worthit.data.cells.spellings import NO_NUMBER
from worthit.data.files.contracts import Heading
from worthit.data.files.limits import check_columns
from worthit.data.files.names import distinct, name_key, numbered
from worthit.data.files.notes import counted, listed
from worthit.data.files.options import ReadOptions
from worthit.errors import InputError
from worthit.findings import Finding

Row = Sequence[str]

# A number, amount, date or time, in any spelling.
_FIGURE = re.compile(r"[-+−(]?[$€£¥₹]? ?[.,]?\d[\d.,:/'’ \u00a0\u202fTZ+-]*([eE][-+]?\d+)? ?[%$€£¥₹)]?")
_DATE = re.compile(r"\d{4}-\d\d|\d\d?([-/.])\d\d?\1\d\d(\d\d)?$")
_YEAR = re.compile(r"(1[89]|20)\d\d")
_MOST_ABOVE = 100
_MOST_LABEL_ROWS = 3


@dataclass(frozen=True)
class Top:
    """The heading; the index of the first row of data; cells in a row; and which of those are columns."""

    heading: Heading
    start: int
    width: int
    kept: tuple[int, ...]


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def names_expected(row: Row, expect: Sequence[str]) -> int:
    """How many of the expected names this row holds. A column's number is no name."""
    most = max(len(row), 100)
    keys = {name_key(name) for name in expect if not (name.isdecimal() and int(name) <= most)}
    return len(keys.intersection(map(name_key, row))) if keys else 0


def find_top(
    rows: Sequence[Row],
    lines: Sequence[int],
    first: int,
    width: int,
    options: ReadOptions,
    expect: Sequence[str],
) -> Top:
    """Reads the top of a table whose rows, none blank, have `width` cells from index `first` on."""
    check_columns(width)
    if not rows:
        raise InputError("The file is empty.")
    body = [row for row in rows[first:] if len(row) == width]
    sample = body[len(body) // 4 + 1 :][: max(8, 50_000 // width)]
    columns = [_Column(cells) for cells in zip(*sample, strict=True)] or [_Column(())] * width
    at, names = (0, None) if options.skip is not None else _first_of_table(rows, first, columns, expect)
    has_header = options.header
    if has_header is None:
        has_header = names is not None or _is_header(rows[at], columns, expect)
    findings = []
    if above := [row for row in rows[:at] if not row[0].startswith(("sep=", "```"))]:
        message = f"Skipped {counted(len(above), 'line')} above the table, which starts at line {lines[at]}."
        findings.append(Finding("title-rows", message, "If it starts elsewhere, set --read skip=LINES."))
    if not has_header:
        return Top(Heading(numbered(width), False, findings=tuple(findings)), at, width, tuple(range(width)))
    written = [" ".join(name.split()) for name in names or rows[at]]
    written += [""] * (width - len(written))
    start = at + 1
    if options.units is not False:
        start += bool(options.units)
        while start < min(len(rows), at + 1 + _MOST_LABEL_ROWS) and _is_units(rows[start], columns):
            start += 1
    start = min(start, len(rows))
    if start > at + 1:
        message = (
            f"Skipped {counted(start - at - 1, 'row')} of units or labels under the header, from line "
            f"{lines[at + 1]}: {listed(filter(None, rows[at + 1]))}."
        )
        findings.append(Finding("units-row", message, "If it is data, set --read units=no."))
    kept = tuple(i for i, name in enumerate(written) if name or any(row[i] for row in body if i < len(row)))
    every = distinct(written)
    if renamed := [every[i] for i in kept if written[i] and every[i].strip() != written[i]]:
        message = f"The header on line {lines[at]} repeats a name. The later columns are {listed(renamed)}."
        findings.append(Finding("repeated-name", message, "Rename them, or leave them out with --drop."))
    return Top(Heading(tuple(every[i] for i in kept), findings=tuple(findings)), start, len(written), kept)


class _Column:
    """What the rows well below the top hold in one column."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._written = cells

    @cached_property
    def cells(self) -> list[str]:
        return [cell for cell in self._written if cell.casefold() not in NO_NUMBER]

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells)

    @cached_property
    def figures(self) -> bool:
        return 2 * sum(map(is_figure, self.cells)) > len(self.cells)

    @property
    def repeats(self) -> bool:
        return 0 < 3 * len(self.values) <= len(self.cells)


def _is_word(cell: str) -> bool:
    return cell.casefold() not in NO_NUMBER and not is_figure(cell)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _first_of_table(
    rows: Sequence[Row], first: int, columns: Sequence[_Column], expect: Sequence[str]
) -> tuple[int, Row | None]:
    """The row on which the table starts, and its names if it is known to be a header."""
    width = len(columns)
    usual = median(_filled(row) for row in rows[first:])
    at = first
    # A spreadsheet pads its title with separators, so the title is as wide as the table, but emptier.
    while at + 1 < min(len(rows), first + _MOST_ABOVE) and _is_title(
        rows[at], rows[at + 1 :], usual, columns, expect
    ):
        at += 1
    if _is_header(rows[at], columns, expect):
        return at, None
    # The first rows of data may be malformed, and so stand between the header and the body.
    for index in range(first - 1, max(first - 4, -1), -1):
        row = rows[index]
        if len(row) == width + 1 and (row[0] == "#" or row[0].endswith(":")):
            return index, row[1:]
        near = width - 1 <= _filled(row) or names_expected(row, expect)
        if near and len(row) > 1 and not any(map(is_figure, row)) and not row[0].startswith("#"):
            # R leaves out the name of its column of row names.
            row_names = len(row) == width - 1 and bool(columns[-1].cells)
            return index, ["", *row] if row_names else row
    while at > 0 and at <= first and 2 * sum(map(is_figure, rows[at - 1])) > max(len(rows[at - 1]), width):
        at -= 1
    return at, None


def _is_title(
    row: Row, below: Sequence[Row], usual: float, columns: Sequence[_Column], expect: Sequence[str]
) -> bool:
    named, distinct_cells = names_expected(row, expect), len(set(row) - {""})
    for later in below[:10]:
        # Only a better header further down shows that this row is neither the header nor data.
        fuller = len(set(later) - {""}) > distinct_cells and _filled(later) >= usual - 1
        if named < len(expect) and names_expected(later, expect) > named:
            return not named or fuller
        if fuller and len(later) == len(columns):
            words = (_is_word(cell) for cell, column in zip(later, columns, strict=True) if column.figures)
            if (not any(map(is_figure, later)) and any(words)) or _figures_are_names(later, columns):
                return True
    return (
        _filled(row) == 1
        and (usual > 2 or (usual == 2 and (columns[0].repeats or columns[0].figures) and not named))
        and _is_word(row[0])
        and row[0] not in columns[0].values
    )


def _figures_are_names(row: Row, columns: Sequence[_Column]) -> bool:
    """Whether the row's figures are dates, years in order or evenly spaced, over columns that hold no such."""
    pairs = [(cell, column) for cell, column in zip(row, columns, strict=False) if is_figure(cell)]
    if not pairs or not all(column.cells for _, column in pairs):
        return False
    if all(_DATE.match(cell) for cell, _ in pairs):
        return not any(_DATE.match(cell) for _, column in pairs for cell in column.cells[:20])
    if len(pairs) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell, _ in pairs):
        return False
    steps = {int(b) - int(a) for (a, _), (b, _) in pairwise(pairs)}
    if min(steps) <= 0 <= max(steps):
        return False
    cells = [cell for _, column in pairs[:20] for cell in column.cells]
    even = len(steps) == 1 and (len(pairs) > 2 or steps == {1})
    if all(_YEAR.fullmatch(cell) for cell, _ in pairs):
        return sum(map(bool, map(_YEAR.fullmatch, cells))) < (0.5 if even else 0.01) * len(cells)
    return even and len(pairs) > 2 and sum(map(str.isdecimal, cells)) < 0.05 * len(cells)


def _is_header(row: Row, columns: Sequence[_Column], expect: Sequence[str]) -> bool:
    if names_expected(row, expect) or _figures_are_names(row, columns):
        return True
    figures = [cell for cell in row if is_figure(cell)]
    counting = len(figures) > 2 and all(a.isdecimal() and b == str(int(a) + 1) for a, b in pairwise(figures))
    if counting and len(figures) == len(row):
        # pandas writes 0,1,2 for columns without names.
        return row[0] == "0" and sum(any("." in cell for cell in column.cells) for column in columns) > 1
    votes = 0.0
    for cell, column in zip(row, columns, strict=False):
        if is_figure(cell):
            votes -= 0 if counting else 1 if cell in column.values or not column.figures else 0.5
        elif column.figures:
            votes += _is_word(cell)
        elif cell in column.values or len(cell) > 80:
            votes -= 1
        elif column.repeats and cell:
            votes += 0.25
    return votes > 0 if votes else not expect and not figures


def _is_units(row: Row, columns: Sequence[_Column]) -> bool:
    """Words over the numbers, and nothing that the columns hold further down."""
    pairs = list(zip(row, columns, strict=False))
    if any(is_figure(cell) or cell in column.values for cell, column in pairs):
        return False
    over_figures = [cell for cell, column in pairs if column.figures]
    words = sum(map(_is_word, over_figures))
    return (
        words >= 2
        # A survey repeats its questions under their codes, and then their ids.
        or any(
            (column.figures or column.repeats) and re.search(r'\w\?$|^\{"', cell) for cell, column in pairs
        )
        or (
            words == 1
            and all(len(cell) <= 12 for cell in row)
            and sum(cell[:1].isalpha() for cell in row) <= 1
        )
        or (all(re.fullmatch(r":?-+:?|", cell) for cell in row) and any(map(_is_word, row)))
    )
