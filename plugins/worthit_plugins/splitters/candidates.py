"""The columns that may time the rows, or name the groups in which they come."""

import numpy as np
import polars as pl

from worthit.data import name_words
from worthit.experiments import SplitInput


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME_WORDS = _words(
    "date time timestamp datetime ts epoch year yr quarter month week day period season wave"
)
_EVENT_WORDS = _words(
    "sold sale sales order created event transaction obs observation survey fiscal calendar unix"
)
# These name a time only if the rows are sorted by them.
_AXIS_WORDS = _words("t step")
# A date with such a name describes its row. Unless the rows are sorted by it, it does not say when they came to be.
_DESCRIBING_WORDS = _words(
    "expiry expires expiration exp due maturity hire hired joined since earliest first last until valid"
)
_BIRTH_WORDS = _words("birth birthday birthdate born dob built founded established manufactured")
_ID_WORDS = _words("id ids idcode uid uuid key")
_ENTITY_WORDS = _words(
    "patient subject participant person respondent user customer client account member household family pupil "
    "student child employee player driver device machine unit engine session speaker author firm company school "
    "hospital clinic batch group cluster"
)
_NUMBERING_WORDS = _words("no nr num number code name")
# Future rows will share the values of such a column, however much the rows of one value have in common.
_SHARED_WORDS = _words(
    "zip zipcode postcode postal neighborhood neighbourhood district borough town city county state region country "
    "location area category type class brand make model product item sku store shop station origin dest destination"
)
_LEAST_GROUPS, _LEAST_NAMED_GROUPS, _LEAST_NAMED_RUNS = 50, 10, 5
# If a typical row shares its value with no more rows than this, the values are too many to have all been seen.
_SMALL_GROUP = 25
# A day of the month or a week of the year has fewer values.
_LONGEST_CYCLE = 60
_MOST_CANDIDATES = 3
_MOST_ROWS, _MOST_COLUMNS = 20_000, 60


def time_columns(rows: SplitInput) -> list[str]:
    """The likeliest first: those by which the rows are sorted, then dates, then numbers that are named as times."""
    ranks = {}
    for name, kind in rows.kinds.items():
        words = set(name_words(name))
        is_timed = kind == "date" or (kind == "number" and (words & _TIME_WORDS or words <= _AXIS_WORDS))
        if words & _BIRTH_WORDS or not is_timed:
            continue
        times = rows.cells.get_column(name).drop_nulls()
        if 2 * times.len() < len(rows) or times.n_unique() < 4:
            continue
        is_named = words <= _TIME_WORDS | _EVENT_WORDS
        if words & _DESCRIBING_WORDS:
            if kind == "date" and _is_sorted(times):
                ranks[name] = 2
        elif _is_sorted(times):
            ranks[name] = 0
        elif kind == "date" or (is_named and _is_epoch(times)):
            ranks[name] = 1
        elif is_named and (times.is_between(1800, 2200).all() or _counts_periods(times, words)):
            ranks[name] = 2
    return sorted(ranks, key=ranks.__getitem__)[:_MOST_CANDIDATES]


def is_weak_time(rows: SplitInput, name: str) -> bool:
    """A year by which the rows are not sorted may as well be the wave of a panel, or the age of a car."""
    times = rows.cells.get_column(name).drop_nulls()
    if set(name_words(name)) & _DESCRIBING_WORDS:
        return True
    return rows.kinds[name] == "number" and not _is_sorted(times) and not _is_epoch(times)


def group_columns(rows: SplitInput) -> list[str]:
    """Columns of repeating values that are named like an id, lie in runs, make small groups, or fix two others."""
    named: list[str] = []
    unnamed: list[str] = []
    for place, (name, kind) in enumerate(rows.kinds.items()):
        is_named = _is_named_as_id(name)
        if kind not in ("category", "number", "text") or (place >= 5 * _MOST_COLUMNS and not is_named):
            continue
        cells = rows.cells.get_column(name)
        if 2 * cells.null_count() > len(rows) or (kind == "number" and (cells.head(200) % 1 != 0).any()):
            continue
        values = cells.n_unique()
        if not (_LEAST_NAMED_RUNS if is_named else _LEAST_GROUPS) <= values <= 0.9 * len(rows):
            continue
        if is_named:
            if values >= _LEAST_NAMED_GROUPS or _lies_in_runs(cells, values):
                named.append(name)
        elif set(name_words(name)) & _TIME_WORDS or len(unnamed) >= _MOST_CANDIDATES:
            continue
        elif (
            _lies_in_runs(cells, values) or _makes_small_groups(rows, name) or _fixes_two_columns(rows, name)
        ):
            unnamed.append(name)
    return sorted([*named, *unnamed], key=is_shared)[:_MOST_CANDIDATES]


def is_shared(name: str) -> bool:
    """Whether it is named like a category that the rows to come will have too, such as a neighbourhood."""
    return bool(set(name_words(name)) & _SHARED_WORDS)


def _is_named_as_id(name: str) -> bool:
    words = name_words(name)
    stems = {word.removesuffix("id") for word in words}
    if not words or words[0] in ("n", "num", "number", "no"):
        return False
    return bool({words[0], words[-1]} & _ID_WORDS) or (
        bool(stems & _ENTITY_WORDS) and stems <= _ENTITY_WORDS | _NUMBERING_WORDS
    )


def _lies_in_runs(cells: pl.Series, values: int) -> bool:
    """As when one patient's rows follow another's. A table sorted by an amount has runs too, but uneven ones."""
    sizes = cells.rle().struct.field("len").to_numpy()
    if len(sizes) >= 1.2 * values:
        return False
    return not cells.dtype.is_numeric() or bool(
        sizes.max() <= 5 * np.median(sizes) and (sizes > 1).mean() > 0.5
    )


def _makes_small_groups(rows: SplitInput, name: str) -> bool:
    """Unlike an amount, a number that names a group makes labels alike only where it is the very same."""
    cells = rows.cells.get_column(name)
    sizes = cells.drop_nulls().unique_counts().to_numpy().astype(float)
    if not 2.5 <= np.square(sizes).sum() / sizes.sum() <= _SMALL_GROUP:
        return False
    if not cells.dtype.is_numeric():
        return True
    order = np.argsort(cells.to_numpy(), kind="stable")[: cells.count()]
    same, steps = np.diff(cells.to_numpy()[order]) == 0, np.abs(np.diff(rows.labels[order]))
    steps = steps > 0 if rows.n_classes else steps
    return bool(steps[same].mean() < 0.75 * steps[~same].mean())


def _fixes_two_columns(rows: SplitInput, name: str) -> bool:
    """As a person fixes a sex and a year of birth: among the rows of one value they never vary, and overall they do."""
    others = [other for other, kind in rows.kinds.items() if other != name and kind != "vector"]
    cells = rows.cells.head(_MOST_ROWS).select(name, *others[:_MOST_COLUMNS]).drop_nulls(name)
    keys = cells.get_column(name).rank("dense").to_numpy()
    order = np.argsort(keys, kind="stable")
    # One pair of rows for each value, or the commonest value would speak for all.
    pairs = np.flatnonzero(np.diff(keys[order]) == 0)
    pairs = pairs[np.unique(keys[order][pairs], return_index=True)[1]][:500]
    if len(pairs) < _LEAST_GROUPS:
        return False
    first, second = cells[order[pairs]], cells[order[pairs + 1]]
    unrelated = second[np.roll(np.arange(len(pairs)), len(pairs) // 2)]
    within, between = (
        np.array([first[other].ne_missing(side[other]).sum() for other in cells.columns[1:]]) / len(pairs)
        for side in (second, unrelated)
    )
    # Were nearly all columns fixed, the rows would be copies, which share a fold anyway.
    return ((within <= 0.01) & (between >= 0.2)).sum() >= 2 and (within > 0.2).any()


def _is_sorted(times: pl.Series) -> bool:
    steps = np.diff(times.to_numpy())
    return bool(min((steps < 0).sum(), (steps > 0).sum()) <= 0.01 * np.count_nonzero(steps))


def _counts_periods(times: pl.Series, words: set[str]) -> bool:
    """As day 412 or month 202403 does. A number that is merely called a time may be a duration."""
    is_long = times.n_unique() > _LONGEST_CYCLE or times.is_between(180_001, 220_053).all()
    return bool("time" not in words and is_long and (times % 1 == 0).all())


def _is_epoch(times: pl.Series) -> bool:
    return bool((times > 1e7).all())
