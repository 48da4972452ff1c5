"""Finds the separator and the shape of a delimited file from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from worthit import InputError
from worthit.data import ReadOptions, check_columns, find_top, is_figure, names_expected
from worthit_plugins.readers.delimited import DelimitedLayout
from worthit_plugins.readers.records import FIRST_SPACE, NONE, SPACES, records

# A tie goes to the earlier: a tab is seldom part of a value, a comma often.
_SEPARATORS = ["\t", "::", ";", "|", ",", SPACES]
_NAMED = {"tab": "\t", "\\t": "\t", " ": SPACES, "comma": ",", "semicolon": ";"}
_SAMPLE_LINES = 300
_SAMPLE_CHARACTERS = 2**17


@dataclass(frozen=True)
class _RowShape:
    """The sample as one separator splits it: from row `first` on, rows mostly have `width` cells."""

    separator: str
    rows: list[tuple[int, int, list[str]]]
    first: int
    width: int
    # Rows of that width from there on, less the others.
    support: float

    def figure_share(self) -> float:
        cells = [cell for *_, row in self.rows[self.first :][-10:] for cell in row[:100] if cell]
        return sum(map(is_figure, cells)) / max(1, len(cells))

    def is_named(self, expect: Sequence[str]) -> bool:
        near_top = self.rows[max(0, self.first - 3) : self.first + 20]
        return any(len(row) > 1 and names_expected(row, expect) for *_, row in near_top)


def sniff_layout(head: str, options: ReadOptions, expect: Sequence[str]) -> DelimitedLayout:
    skipped = options.skip or 0
    if options.skip is None and (arff := re.match(r"(?is)(?:\s|%[^\n]*+)*+@relation\b.*?\n\s*@data\b", head)):
        skip = arff[0].count("\n") + 1
        raise InputError(
            f"It is an ARFF file, whose declarations worthit does not read. To read its rows, set --read skip={skip} "
            "--read header=no, and give the target by its number."
        )
    lines = head.split("\n", skipped + _SAMPLE_LINES)[skipped:-1]
    lengths = accumulate(map(len, lines))
    lines = lines[: max(12, sum(length < _SAMPLE_CHARACTERS for length in lengths))]
    if not any(line.strip() for line in lines):
        raise InputError("The file is empty.")
    separator = _NAMED.get(options.separator.casefold(), options.separator)
    if declared := re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE):
        separator, lines[0] = separator or _NAMED.get(declared[1], declared[1]), ""
    shape = _shape(lines, separator) if separator else _best_shape(lines, expect)
    rows = [row for *_, row in shape.rows]
    starts = [skipped + start for start, *_ in shape.rows]
    top = find_top(rows, [start + 1 for start in starts], shape.first, shape.width, options, expect)
    skip = skipped + shape.rows[top.start - 1][1] if top.start else skipped + bool(declared)
    heading = replace(top.heading, decimal_comma_likely=shape.separator != ",", separator=shape.separator)
    return DelimitedLayout(heading, skip, shape.separator, top.width, top.kept)


def _best_shape(lines: list[str], expect: Sequence[str]) -> _RowShape:
    text = "\n".join(lines)
    single = _shape(lines, NONE)
    shapes = [_shape(lines, each) for each in _SEPARATORS if (" " if each == SPACES else each) in text]
    shapes = _without_lookalikes([shape for shape in shapes if _is_table(shape, expect)])
    if shapes and any(shape.is_named(expect) for shape in shapes):
        shapes = [shape for shape in shapes if shape.is_named(expect)]
    elif single.rows and names_expected(single.rows[0][2], expect):
        return single
    if shapes:
        return max(
            shapes,
            key=lambda shape: (
                shape.support * (1 + shape.figure_share()) * (0.9 if shape.separator == SPACES else 1)
            ),
        )
    numbered = len(single.rows) > 5 and all(re.match(r"\d+ \S", row[0]) for *_, row in single.rows[1:])
    return _shape(lines, FIRST_SPACE) if numbered else single


def _without_lookalikes(shapes: list[_RowShape]) -> list[_RowShape]:
    """Spaces also part what tabs do, and commas what is really numbers such as 1,5 2,5."""
    by_separator = {shape.separator: shape for shape in shapes}
    if spaced := by_separator.get(SPACES):
        if "\t" in by_separator and by_separator["\t"].support >= spaced.support:
            del by_separator[SPACES]
        elif all(re.fullmatch(r"-?\d+(,\d+)?", cell) for *_, row in spaced.rows[-2:] for cell in row):
            by_separator.pop(",", None)
    return list(by_separator.values())


def _is_table(shape: _RowShape, expect: Sequence[str]) -> bool:
    if shape.width < 2:
        return False
    if shape.is_named(expect):
        return True
    figures, count = shape.figure_share(), len(shape.rows)
    if shape.separator == SPACES and figures < 0.3:
        return shape.support >= max(5, 0.9 * count)
    return 3 * shape.support >= count or (figures >= 0.5 and shape.support >= 3)


def _shape(lines: list[str], separator: str) -> _RowShape:
    if separator not in (SPACES, FIRST_SPACE, NONE) and '"' not in lines[0]:
        check_columns(lines[0].count(separator))
    rows = [record for record in records(lines, separator) if any(record[2])]
    widths = [len(row) for *_, row in rows]
    best = _RowShape(separator, rows, 0, 1, 0)
    common = [width for width, _ in Counter(widths).most_common(8)]
    for width in sorted({*common, *widths[-3:]} - {1}, reverse=True):
        # A row of one cell may be a comment or note, which says little against a separator.
        support = list(
            accumulate(1 if each == width else -0.5 if each == 1 else -1 for each in reversed(widths))
        )[::-1]
        first = support.index(max(support))
        if support[first] > best.support:
            best = _RowShape(separator, rows, first, width, support[first])
    # Rows that end early say nothing against a full-width header at the very top.
    headed = best.first and widths[0] == best.width and not any(map(is_figure, rows[0][2]))
    return replace(best, first=0) if headed and 2 * min(widths[: best.first]) > best.width else best
