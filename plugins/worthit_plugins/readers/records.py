"""Splits delimited lines into cells, one record at a time. Slow, but it takes any quoting."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

SPACES = "space"
NONE = "none"
# An id, one space, and a name that has spaces of its own.
FIRST_SPACE = "first-space"

_MOST_LINES = 10_000


def split_plain(line: str, separator: str) -> list[str]:
    """The cells of a line in which a quotation mark is just a character."""
    if separator == NONE:
        return [line.strip()]
    if separator in (SPACES, FIRST_SPACE):
        return line.split(None, 1 if separator == FIRST_SPACE else -1)
    return [cell.strip() for cell in line.split(separator)]


def records(
    lines: Sequence[str], separator: str, width: int | None = None, starts: Iterable[int] | None = None
) -> Iterator[tuple[int, int, list[str]]]:
    """The index of each record's first line, that of the line after it, and its cells. Blank lines are left out.

    Given `starts`, only the records that start on those lines are read. Quoting is repaired only if it is broken.
    """
    end, strict = 0, _is_strict("\n".join(lines), separator)
    for index in range(len(lines)) if starts is None else starts:
        if index < end:
            continue
        line, end = lines[index], index + 1
        cells = split_plain(line, separator)
        if '"' in line and (quoted := _split_quoted(lines, index, separator, strict)):
            spanned = [len(split_plain(each, separator)) for each in lines[index : quoted[0]]]
            # A stray quotation mark must not swallow rows that are whole as they stand.
            stray = len(spanned) > 1 and len(cells) > 1 and set(spanned) == {width or len(cells)}
            if strict or (not stray and (width in (None, len(quoted[1])) or len(cells) != width)):
                end, cells = quoted
        if any(cells) or len(cells) > 1 or '"' in line:
            yield index, end, cells


def _between(separator: str) -> tuple[str, str]:
    """The patterns of what parts two cells, and of what may pad a quoted one."""
    between = {SPACES: r"[ \t]+", FIRST_SPACE: "(?!)", NONE: "(?!)"}.get(separator) or re.escape(separator)
    return between, "" if separator == SPACES else " *"


def _is_strict(text: str, separator: str) -> bool:
    """Whether each cell that opens with a quotation mark closes with one, as in RFC 4180. The last may be cut off."""
    between, pad = _between(separator)
    quoted = rf'(?m)(?:^|{between}){pad}"(?:[^"]++|"")*+("{pad}(?={between}|$)|\Z)?'
    return '"' not in text or all(cell[1] is not None for cell in re.finditer(quoted, text))


@cache
def _patterns(separator: str, strict: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    between, pad = _between(separator)
    escaped = "" if strict else rf'\\"(?!{between}|\Z|"(?:{between}|\Z))|'
    body = rf'((?:{escaped}[^"]|"")*+)'
    cell = rf'(?:{pad}=?"{body}"{pad}|((?:(?!{between}).)*+))(?:({between})|\Z)'
    return re.compile(cell), re.compile(rf'{pad}"{body}\Z')


def _split_quoted(
    lines: Sequence[str], index: int, separator: str, strict: bool
) -> tuple[int, list[str]] | None:
    cell, left_open = _patterns(separator, strict)
    text = lines[index].strip() if separator == SPACES else lines[index]
    end, position, cells = index + 1, 0, []
    while True:
        while left_open.match(text, position):
            closing = next(
                (i for i in range(end, min(len(lines), index + _MOST_LINES)) if '"' in lines[i]), None
            )
            if closing is None:
                return None
            text, end = "\n".join([text, *lines[end : closing + 1]]), closing + 1
        if not (match := cell.match(text, position)):
            return None
        quoted, bare, more = match.groups()
        cells.append((bare if quoted is None else re.sub('""' if strict else r'["\\]"', '"', quoted)).strip())
        if not more:
            return end, cells
        position = match.end()
