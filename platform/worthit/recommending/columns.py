"""Finds which columns hold the user, the item, the rating and the time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import polars as pl

from worthit.data import DataTable, are_versions, as_keys, as_numbers, as_times, listed, name_words
from worthit.errors import InputError
from worthit.recommending.orders import has_long_tail, is_amount
from worthit.recommending.values import as_ratings

NONE = "none"
# For each role, the likeliest word first. Ratings and times are claimed first, since `user_rating` is no user.
WORDS = {
    "rating": "rating ratings rate stars star score overall grade vote",
    # A rating too, where there is no finer one.
    "verdict": "liked like thumbs thumb recommended recommend voted upvote",
    "time": "timestamp time datetime date ts when at",
    "user": "user uid customer client member visitor reviewer buyer viewer reader listener player account person "
    "guest session",
    "item": "item iid movie product film book isbn asin sku song track artist article game anime joke business "
    "restaurant hotel recipe video course stock title",
}
USUAL_NAMES = [
    f"{word}{end}" for words in WORDS.values() for word in words.split()[:5] for end in ("", "_id")
]
_ID_WORDS = {"id", "no", "number", "code", "key"}
# These make a column a fact about the item or user, not about one rating.
_NOT_AN_EVENT = {"average", "avg", "mean", "count", "num", "total", "release", "released", "birth", "imdb"}
_COUNTS = "plays playcount views clicks purchases weight duration seconds minutes hours"
_NOT_A_RATING = {*_ID_WORDS, *_NOT_AN_EVENT, *_COUNTS.split(), "age", "year", "event", "type"}
_ROW_WORDS = {"column", "unnamed", "index", "row"} | {
    "record",
    "review",
    "rating",
    "event",
    "order",
    "transaction",
}
# Seconds since 1970 passed this in 1973, and a date written as 19700101 is above it too.
_EARLIEST_TIME = 1e7


@dataclass(frozen=True)
class Columns:
    """Each a name, or a number from 1. None is found by itself, and a rating or time of "none" is not there."""

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    time: str | int | None = None

    def given(self) -> dict[str, str | int]:
        return {
            role.name: getattr(self, role.name)
            for role in fields(self)
            if getattr(self, role.name) is not None
        }


def find_columns(table: DataTable, sample: pl.DataFrame, wanted: Columns) -> dict[str, str]:
    """By role: the columns that were asked for, then those with telling names, then the rest by position."""
    given = wanted.given()
    absent = {role for role in ("rating", "time") if str(given.get(role, "")).casefold() == NONE}
    found = {role: table.column(given[role], f"{role} column") for role in given if role not in absent}
    if len(set(found.values())) < len(found):
        raise InputError(f"One column cannot have two roles, but the columns given are {described(found)}.")

    def free() -> list[str]:
        return [name for name in sample.columns if name not in found.values()]

    def claim(role: str, names: Iterable[str]) -> None:
        if role not in {*found, *absent} and (name := next(iter(names), None)) is not None:
            found[role] = name

    claim(
        "rating",
        (name for name in by_name(free(), "rating") if name.lower() == "rating" or _is_rating(sample[name])),
    )
    claim("rating", (name for name in by_name(free(), "verdict") if _is_rating(sample[name])))
    claim(
        "time",
        (name for name in by_name(free(), "time") if _is_time(sample[name]) or _counts_time(sample[name])),
    )
    claim("user", by_name(free(), "user"))
    claim("item", by_name(free(), "item"))
    is_self_explaining = "user" in found and "item" in found and table.has_header
    if table.has_header:
        sample = sample.drop([name for name in free() if _is_row_number(sample[name])])
    claim("user", free())
    claim("item", free())
    if "user" not in found or "item" not in found:
        raise InputError(
            f"{table.name} needs a user and an item column, but its columns are {listed(table.columns)}. "
            "Name them with --user-column and --item-column."
        )
    claim(
        "time",
        (name for name in free() if _NOT_AN_EVENT.isdisjoint(name_words(name)) and _is_time(sample[name])),
    )
    # Among several well-named columns, a rating would be well named too.
    if not is_self_explaining or len(free()) == 1:
        claim("rating", (name for name in free() if _may_be_rating(sample[name])))
    if not table.has_header and "rating" in found and len(table.columns) == 4:
        claim("time", (name for name in free() if _is_number(sample[name])))
    return {role: found[role] for role in ("user", "item", "rating", "time") if role in found}


def by_name(names: Sequence[str], role: str) -> list[str]:
    """The names that suit a role, best first: `movieId` before `movie` before `movie_title`."""
    words = WORDS[role].split()
    ranked = []
    for position, name in enumerate(names):
        parts = [
            part.removesuffix("id") if part.removesuffix("id") in words else part for part in name_words(name)
        ]
        known = [words.index(part) for part in parts if part in words]
        if known and _NOT_AN_EVENT.isdisjoint(parts):
            is_id = name.lower().endswith(tuple(_ID_WORDS))
            ranked.append(
                (len(set(parts) - _ID_WORDS), is_id == (role in ("rating", "time")), min(known), position)
            )
    return [names[entry[-1]] for entry in sorted(ranked)]


def described(found: Mapping[str, str]) -> str:
    return ", ".join(f"{role} {name!r}" for role, name in found.items())


def is_mostly(converted: pl.Series, cells: pl.Series) -> bool:
    return 2 * converted.count() > cells.count()


def _is_number(cells: pl.Series) -> bool:
    return is_mostly(as_numbers(cells), cells) and not _is_time(cells)


def _is_rating(cells: pl.Series) -> bool:
    ratings = as_ratings(cells)
    # Words must all be verdicts: the F of F and M is none.
    return _is_number(cells) or (
        not cells.dtype.is_numeric()
        and ratings.count() > 0.9 * as_keys(cells).count()
        and ratings.max() in (0, 1)
    )


def _may_be_rating(cells: pl.Series) -> bool:
    """Of a column whose name does not say so."""
    if is_amount(cells.name) or not _NOT_A_RATING.isdisjoint(name_words(cells.name)):
        return False
    return _is_rating(cells) and not has_long_tail(as_numbers(cells))


def _counts_time(cells: pl.Series) -> bool:
    """Plain numbers under a name such as `time`, but not a duration such as `watch_time`."""
    return _is_number(cells) and {*name_words(cells.name)} <= {*WORDS["time"].split(), *_ROW_WORDS, "created"}


def _is_time(cells: pl.Series) -> bool:
    if not cells.dtype.is_temporal() and is_mostly(numbers := as_numbers(cells), cells):
        return bool((numbers > _EARLIEST_TIME).sum() * 2 > numbers.count())
    return is_mostly(as_times(cells, presumed="dmy"), cells) and not are_versions(cells)


def _is_row_number(cells: pl.Series) -> bool:
    """The id of the row itself, such as `review_id`, or what pandas and R write in front of a table."""
    words = {word for word in name_words(cells.name) if not word.isdecimal()}
    return (
        bool(words) and words <= _ID_WORDS | _ROW_WORDS and len(cells) > 2 and cells.n_unique() == len(cells)
    )
