"""Column names: making them distinct, and finding them however they are spelled."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from worthit.errors import InputError, unknown


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """What stays of a name without its letter case, spaces and joining marks."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


@lru_cache(maxsize=2**16)
def name_words(name: str) -> tuple[str, ...]:
    """The words of `passenger_id`, `PassengerId` or `Passenger ID`."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).casefold()))


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def numbered(count: int) -> tuple[str, ...]:
    """The names of columns that have none."""
    return tuple(f"column_{number}" for number in range(1, count + 1))


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Names a blank column by its number, and a second `x` as `x (2)`."""
    # Polars takes `*` and `^x$` for patterns. A space after them prevents that, and matching ignores it.
    names = [f"{name} " if is_pattern(name) else name for name in names]
    written = set(names)
    taken: dict[str, None] = {}
    copies: dict[str, int] = {}
    for name, fallback in zip(names, numbered(len(names)), strict=True):
        chosen = base = name or fallback
        while chosen in taken or (chosen != name and chosen in written):
            copies[base] = copies.get(base, 1) + 1
            chosen = f"{base} ({copies[base]})"
        taken[chosen] = None
    return tuple(taken)


def match_columns(columns: Sequence[str], wanted: Iterable[str]) -> dict[str, str]:
    """For each wanted name that is there, its column. An exact match comes before a loose one."""
    free = dict.fromkeys(columns)
    matches: dict[str, str] = {}
    wanted = list(wanted)
    for key in (str, str.casefold, name_key):
        by_key = {key(column): column for column in reversed(free)}
        for name in wanted:
            if name not in matches and key(name) in by_key:
                matches[name] = by_key.pop(key(name))
                del free[matches[name]]
    return matches


def find_column(columns: Sequence[str], reference: str | int, what: str = "column") -> str:
    """The column that a user means: by its name in any letter case, its number from 1, or `last`."""
    text = str(reference).strip()
    named = match_columns(columns, [text]).get(text)
    if named is not None:
        if f"{named} (2)" in columns:
            first, second = columns.index(named) + 1, columns.index(f"{named} (2)") + 1
            raise InputError(f"Columns {first} and {second} are both named {named!r}. Give the one's number.")
        return named
    if text.casefold() in ("last", "-1"):
        return columns[-1]
    if text.isdecimal():
        if 1 <= int(text) <= len(columns):
            return columns[int(text) - 1]
        raise InputError(f"There is no {what} number {text}: they run from 1 to {len(columns)}.")
    if tuple(columns) == numbered(len(columns)):
        raise InputError(
            f"Unknown {what} {text!r}: the file has no header. Give a number from 1 to {len(columns)}, "
            "or --read header=yes if its first row does hold names."
        )
    raise unknown(what, text, columns)
