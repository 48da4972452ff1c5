"""Dates and times as people write them, as seconds since 1970 in UTC."""

import datetime
from collections import Counter
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from worthit.data.cells.text import as_text, by_distinct, normalised
from worthit.data.files.names import name_words

Order: TypeAlias = Literal["dmy", "mdy"]

DATE_WORDS = {"date", "day", "dob", "dt", "datum"}
_VERSION_WORDS = {"version", "ver", "build", "firmware"}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<d>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>\d{4}|\d{2})"
_EITHER = rf"^(?P<a>\d{{1,2}})(?P<mark>[-/.]) ?(?P<b>\d{{1,2}})[-/.] ?{_YEAR}(?:$|[ ,t])"
_UNAMBIGUOUS = [
    r"^(?P<y>\d{4})[-/.年](?P<m>\d{1,2})[-/.月](?P<d>\d{1,2})日?$",
    r"^(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)$",
    r"^(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)(?P<d>)$",
    r"^(?P<m>\d\d?)/(?P<y>(?:19|20)\d\d)(?P<d>)$",
    rf"^{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}$",
    rf"^{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}$",
    rf"^{_MONTH}[-/, ]+(?P<y>\d{{4}})(?P<d>)$",
    rf"^(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}$",
]
_CLOCK = (
    r"(?:t|,? (?:at )?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?$"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
LAST_YEAR = 2068
# A spreadsheet's date that has lost its format is a count of days, here from 1941 to 2119.
SERIAL_DAYS, _SERIAL_OF_1970 = (15_000, 80_000), 25_569
_ISO_BY_LENGTH = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}


def as_times(
    series: pl.Series, order: Order | None = None, presumed: Order | None = None, last_year: int = LAST_YEAR
) -> pl.Series:
    """Seconds since 1970, with null for whatever is not a date.

    Day and month are in the `order` given, else the one that the cells show, else the `presumed` one. With none of
    these, a date that could be either is null. A year of two digits lies in the century up to `last_year`.
    """
    if series.dtype in (pl.Date, pl.Datetime):
        return series.dt.epoch("us") / 1e6

    def convert(distinct: pl.Series) -> pl.Series:
        text = as_text(distinct)
        iso = _ISO_BY_LENGTH.get(text.str.len_bytes().max())  # type: ignore[arg-type]
        if iso and start_with_years(text):
            quick = text.str.replace("T", " ", literal=True).str.to_datetime(iso, strict=False)
            if quick.null_count() == text.null_count():
                return as_times(quick)
        return _parsed(text, order or order_shown(as_text(series)) or presumed, last_year)

    return by_distinct(series if series.dtype == pl.String else as_text(series), convert)


def are_versions(cells: pl.Series) -> bool:
    """Whether cells like 1.2.10 lack all that shows a date: its name, a leading zero, or days all over the month."""
    words = set(name_words(cells.name))
    if cells.dtype != pl.String or words & {*DATE_WORDS, "time", "timestamp", "when"}:
        return False
    if words & _VERSION_WORDS:
        return 2 * cells.str.contains(r"^\d+\.\d+\.\d{1,3}$").sum() > cells.count()
    short = cells.filter(cells.str.contains(r"^\d\d?\.\d\d?\.\d\d?$"))
    return (
        2 * short.len() > cells.count()
        and not short.str.contains(r"\b0\d").any()
        and short.str.extract(r"^(\d+)").n_unique() <= 12
    )


def last_year_of(cells: pl.Series, order: Order | None) -> int:
    """The end of the century around these dates. Years of two digits are put close to each other and to today."""
    some = cells.drop_nulls().gather_every(cells.count() // 2000 + 1)
    seconds = as_times(some, order).drop_nulls()
    years = pl.from_epoch(seconds.cast(pl.Int64)).dt.year().unique().to_numpy()
    if not years.size:
        return LAST_YEAR
    if cells.dtype == pl.String and 2 * some.str.contains(r"\d{4}(?:\D|$)|^\d{5}").sum() < some.len():
        now = datetime.date.today().year
        readings = (last - (last - years) % 100 for last in range(2099, 1998, -1))
        years = min(readings, key=lambda each: np.ptp(each) + max(each.max() - now, (now - each.max()) / 2))
    return min(2099, max(1999, (int(years.min()) + int(years.max())) // 2 + 50))


def order_votes(text: pl.Series) -> Counter[str]:
    """How many cells can be read in only the one order."""
    parts = _either(text)
    return Counter(dmy=int((parts["a"] > 12).sum()), mdy=int((parts["b"] > 12).sum()))


def order_shown(text: pl.Series) -> Order | None:
    """The order of day and month, if these cells leave no doubt about it."""
    parts = _either(text).drop_nulls("a")
    days_first, months_first = (parts["a"] > 12).sum(), (parts["b"] > 12).sum()
    if days_first != months_first:
        return "dmy" if days_first > months_first else "mdy"
    # Nobody who puts the month first writes 01.02.2024.
    return "dmy" if parts.height and (parts["mark"] == ".").all() else None


def doubtful_dates(text: pl.Series) -> pl.Series:
    """Which cells are like 01/02/2024."""
    parts = _either(text)
    return ((parts["a"] <= 12) & (parts["b"] <= 12) & (parts["a"] != parts["b"])).fill_null(False)


def start_with_years(text: pl.Series) -> bool:
    """Such dates need no order of day and month."""
    return str(text.first(ignore_nulls=True))[:4].isdecimal() and text.str.contains("^[0-9]{4}").all()


def _either(text: pl.Series) -> pl.DataFrame:
    parts = by_distinct(
        text, lambda cells: cells.str.to_lowercase().str.replace(_WEEKDAY, "").str.extract_groups(_EITHER)
    ).struct.unnest()
    return parts.with_columns(pl.col("a", "b", "y").cast(pl.Int64, strict=False))


def _parsed(text: pl.Series, order: Order | None, last_year: int) -> pl.Series:
    text = normalised(text).str.to_lowercase().str.replace(_WEEKDAY, "")
    day = text.str.replace(_CLOCK, "")
    a, b, year = pl.col("a"), pl.col("b"), pl.col("y")
    presumed = pl.lit(order == "dmy") if order else pl.when(a == b).then(True)
    day_first = pl.when((a > 12) | (b > 12)).then(a > 12).otherwise(presumed)
    either = _either(day).select(
        year, m=pl.when(day_first).then(b).when(~day_first).then(a), d=pl.when(day_first).then(a).otherwise(b)
    )
    seconds = _midnight(either.cast(pl.String), last_year).set(
        ~day.str.contains(_EITHER + "$").fill_null(False), None
    )
    for pattern in _UNAMBIGUOUS:
        if seconds.null_count() > text.null_count() and day.str.contains(pattern).any():
            seconds = seconds.fill_null(_midnight(day.str.extract_groups(pattern).struct.unnest(), last_year))
    if (day != text).any():
        seconds += _time_of_day(text.str.extract_groups(_CLOCK).struct.unnest())
    serial = text.cast(pl.Float64, strict=False)
    return seconds.fill_null(
        ((serial - _SERIAL_OF_1970) * 86_400)
        .round()
        .set(~serial.is_between(*SERIAL_DAYS).fill_null(False), None)
    )


def _midnight(parts: pl.DataFrame, last_year: int) -> pl.Series:
    year = pl.col("y").cast(pl.Int64, strict=False)
    year = pl.when(year >= 100).then(year).otherwise(last_year - (last_year - year) % 100)
    month = pl.col("m").replace(_MONTHS, [str(number) for number in range(1, 13)])
    written = pl.format("{}-{}-{}", year, month, pl.col("d").replace("", "1"))
    return parts.select(
        written.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s").cast(pl.Float64)
    ).to_series()


def _time_of_day(parts: pl.DataFrame) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "p"))
    zone = (number("zone_hour") * 60 + number("zone_minute")) * pl.when(pl.col("sign") == "-").then(
        -1
    ).otherwise(1)
    return parts.select((hour * 60 + number("minute") - zone) * 60 + number("second")).to_series()
