"""Works out what each column holds: numbers, dates, categories or free text."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import polars as pl

from worthit.data.cells.numbers import as_numbers, counts_minutes, decimal_shown
from worthit.data.cells.spellings import NO_NUMBER
from worthit.data.cells.text import FEW_ROWS, as_keys
from worthit.data.files.frames import VECTOR
from worthit.data.files.names import name_words
from worthit.data.files.notes import listed, shown
from worthit.data.files.sampling import Sample
from worthit.data.parsing.categories import as_category
from worthit.data.parsing.columns import Column, Kind, odd_cells
from worthit.data.parsing.conventions import Conventions
from worthit.data.parsing.dates import DATE_WORDS, SERIAL_DAYS, are_versions, as_times, last_year_of
from worthit.findings import Finding

# Numbers under such a name stand for things, and have no size.
_CODE_WORDS = {"id", "zip", "zipcode", "postcode", "postal", "code", "sku"}
_UNIT = r"^[-+]?\d[\d.,]*( ?[\p{L}°µ][\p{L}°/²³.]{0,7})$"
# Few letters, and those at an end or as an exponent.
_FIGURE_LIKE = r"^(?:[A-Z]{3}|[A-Z]{1,2}\$)?[^a-zA-Z]+(?:[eE][-+]?[0-9]+|[A-Z]{3}|kr\.?|z.)?$"
_DATE_LIKE = r"^[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]"
# A number with a short suffix, or a date, in a spelling that is not read.
_UNREAD = {
    "numbers": r"^[-+<>~]? ?\p{Sc}?\d[\d.,]* ?[\p{L}*]{1,3}$|^[<>~≤≥] ?\d[\d.,]*$",
    "dates": r"(?:^|\s)(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})[ T,]|^\d\d?\.? \p{L}{3,10}\.? \d{4}",
}
_PADDED = r"^0[0-9]+$"
_FEW = 20


def infer_columns(sample: Sample, ignored: Collection[str] = ()) -> tuple[list[Column], list[Finding]]:
    """Every column's kind and spelling. An `ignored` column raises no doubts."""
    table = sample.table
    asked = {table.column(name): kind for name, kind in table.options.kinds().items()}
    columns, findings = [], []
    for series in sample.frame:
        column, noticed = Column(series.name, asked.get(series.name, "text")), []  # type: ignore[arg-type]
        if series.name not in asked:
            column, odd = _inferred(series, sample.floats.get(series.name))
            noticed = (
                [_mixed(column, series, odd, sample)]
                if odd is not None
                else _lookalike(column, series, sample)
            )
        if table.options.case == "keep":
            column = replace(column, keep_case=True)
        if column.kind == "category":
            column, merged = as_category(column, series, sample)
            noticed += merged
        written_as = _written_as(column, series, sample)
        columns.append(replace(column, written_as=written_as) if written_as else column)
        findings += [] if series.name in ignored else noticed
    conventions, written = Conventions(sample, columns), sample.frame.to_dict()
    settled = (conventions.settle(column, strict=column.name not in ignored) for column in columns)
    columns = [_with_scale(column, written[column.name], sample) for column in settled]
    for column in columns:
        if column.kind == "date" and column.name not in ignored:
            findings += _century(column, written[column.name], sample)
    return columns, findings


def unread_as(cells: pl.Series) -> str | None:
    """Whether these many different words look like "numbers" or "dates"."""
    some = cells.drop_nulls().gather_every(cells.count() // 1000 + 1)
    if cells.dtype != pl.String or some.n_unique() <= _FEW / 2:
        return None
    for kind, pattern in _UNREAD.items():
        like = some.str.contains(pattern)
        # Seats and flats, such as 12A, are codes.
        codes = kind == "numbers" and some.filter(like).str.contains(r"^\d+[A-Ja-j]$").sum() > like.sum() / 2
        if not codes and like.any() and 2 * (like | as_numbers(some).is_not_null()).sum() > some.len():
            return kind
    return None


def _written_as(column: Column, series: pl.Series, sample: Sample) -> Literal["", "boolean", "text"]:
    file = sample.table.parts[0]
    if series.dtype == pl.String and (file.path is None or file.contents.columnar):
        return "text"
    return "boolean" if column.booleans == ("false", "true") else ""


def _with_scale(column: Column, series: pl.Series, sample: Sample) -> Column:
    """With what the column's cells together say of each one's value: its century, or its unit of time."""
    if column.kind == "date":
        return replace(column, last_year=last_year_of(series, column.dates))
    is_spelled = column.kind == "number" and column.name not in sample.floats and series.dtype == pl.String
    if is_spelled and ":" in str(series.head(20).to_list()):
        return replace(column, minutes=counts_minutes(series))
    return column


def _inferred(series: pl.Series, plain: pl.Series | None) -> tuple[Column, pl.Series | None]:
    """The column, and its odd cells if it is mostly numbers and yet is not read as numbers."""
    name, dtype = series.name, series.dtype
    if plain is not None:
        return _numeric(series, plain), None
    if dtype == VECTOR:
        return Column(name, "vector"), None
    if dtype in (pl.Date, pl.Datetime):
        return Column(name, "date"), None
    if dtype in (pl.Boolean, pl.Binary, pl.Object):
        return Column(name, "category"), None
    if dtype.is_numeric() or dtype.is_temporal():
        return _numeric(series, as_numbers(series)), None
    # A look at a few cells spares a column of words the parsing of every one.
    said = series.drop_nulls()
    some = said.gather_every(said.len() // 1000 + 1)
    if some.n_unique() <= FEW_ROWS and _are_words(said.unique()):
        return Column(name, _wordy_kind(series)), None
    figures = some.str.contains(_FIGURE_LIKE)
    mixed = None
    is_dated = some.n_unique() > 3 and some.str.contains(_DATE_LIKE).all()
    if not is_dated and (4 * figures.sum() >= some.len() or some.filter(~figures).n_unique() <= 3):
        has_digits = figures.any() or (distinct := series.unique()).str.contains(r"\d").any()
        mark = decimal_shown(some) if some.str.contains(",", literal=True).any() else None
        numbers = as_numbers(cells := series if has_digits else distinct, mark)
        odd = odd_cells(cells, numbers)
        if _fits(cells, numbers, odd):
            return _numeric(series, numbers), None
        mixed = odd if numbers.count() > odd.len() else None
    if _fits_dates(some):
        return Column(name, "date"), None
    if unit := _unit(some):
        return Column(name, "number", unit=unit), None
    return Column(name, _wordy_kind(series)), mixed


def _are_words(distinct: pl.Series) -> bool:
    """Whether the values are few, have no digit, and do not all stand for a missing one."""
    cells = [str(cell).strip().lower() for cell in distinct.head(FEW_ROWS + 1).to_list()]
    return len(cells) <= FEW_ROWS and not re.search(r"\d", "".join(cells)) and not NO_NUMBER.issuperset(cells)


def _fits(written: pl.Series, parsed: pl.Series, odd: pl.Series) -> bool:
    if odd.len() <= parsed.count() / 9 or (odd.len() == 1 and parsed.count() > 2):
        return True
    # Many different numbers, and a word or two that someone uses for "missing".
    return written.gather(odd).n_unique() <= 3 and parsed.n_unique() > _FEW


def _fits_dates(some: pl.Series) -> bool:
    if (
        some.str.contains(r"[-/. 年][0-9]{2}|[0-9]{4}[-/.年]|^[0-9]{1,2}[a-zA-Z]{3}[0-9]").sum() * 5
        < some.len()
    ):
        return False
    times = as_times(some, presumed="dmy")
    return times.count() > 0 and not are_versions(some) and _fits(some, times, odd_cells(some, times))


def _numeric(series: pl.Series, numbers: pl.Series) -> Column:
    if any(number and number % 1 for number in numbers.head(3).to_list()):
        return Column(series.name, "number")
    name, words = series.name, name_words(series.name)
    is_date, is_code = (
        DATE_WORDS.intersection(words),
        _CODE_WORDS.intersection(words[-1:]) or _zeros_lead(series),
    )
    is_boolean = numbers.max() == 1 and numbers.min() == 0
    if not (is_date or is_code or is_boolean) or not numbers.count() or not (numbers % 1 == 0).all():
        return Column(name, "number")
    may_be_days = is_date and (numbers.drop_nulls().head(200) >= SERIAL_DAYS[0]).all()
    if may_be_days and as_times(series.drop_nulls().head(200)).null_count() == 0:
        return Column(name, "date")
    return Column(name, "category") if is_code else Column(name, "number", booleans=("0", "1") * is_boolean)


def _zeros_lead(series: pl.Series) -> bool:
    """Whether it has codes such as 02134: amounts have no leading zeros. A rare one among all lengths is a slip."""
    if series.dtype != pl.String:
        return False
    # In Python, since on a wide table a query for each column would be a third of the reading.
    some = list(filter(None, series.gather_every(series.len() // 300 + 1).to_list()))
    padded = re.findall(r"\n(0[0-9]+)(?=\n)", "\n".join(["", *some, ""]))
    return bool(padded) and (
        20 * len(padded) >= len(some) or sum(len(cell) == len(padded[0]) for cell in some) >= 0.9 * len(some)
    )


def _unit(said: pl.Series) -> str:
    if 2 * said.str.contains("^[-+]?[0-9]").sum() < said.len():
        return ""
    said = said.filter(~said.str.to_lowercase().is_in(list(NO_NUMBER)))
    units = said.str.extract(_UNIT)
    if units.count() < 0.9 * said.len() or units.drop_nulls().n_unique() != 1 or said.n_unique() <= _FEW:
        return ""
    return units.drop_nulls()[0]


def _wordy_kind(series: pl.Series) -> Kind:
    some = series.gather_every(series.len() // 20_000 + 1)
    distinct = as_keys(some.unique()).drop_nulls().unique()
    # A script without spaces has a word in every few characters.
    gaps = distinct.str.count_matches(r"[\s|,;/]+|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}").to_numpy()
    if not gaps.size or gaps.mean() < 1:
        return "category"
    is_prose = distinct.len() > 5 * _FEW and gaps.mean() >= 3
    return "text" if is_prose or distinct.len() > as_keys(some).count() / 2 else "category"


def _mixed(column: Column, series: pl.Series, odd: pl.Series, sample: Sample) -> Finding:
    others = series.gather(odd).unique(maintain_order=True)
    return Finding(
        "mixed-column",
        f"Column {column.name!r} is mostly numbers, but is read as {column.kind} because of {listed(others, 3)}; "
        f"the first is at {sample.place(odd[0])}: {shown(series[odd[0]])}.",
        f"To read such cells as missing, set --read number={column.name}.",
        {"column": column.name, "place": sample.place(odd[0])},
    )


def _lookalike(column: Column, series: pl.Series, sample: Sample) -> list[Finding]:
    """Cells that a person would take for numbers or dates, in a column that is read as neither."""
    if column.kind not in ("category", "text") or series.dtype != pl.String:
        return []
    name = column.name
    if _zeros_lead(series) and 2 * as_numbers(series).count() > series.count():
        row = series.str.contains(_PADDED).arg_true()[0]
        message = f"Column {name!r} is read as codes, because of {shown(series[row])} at {sample.place(row)}."
        return [Finding("leading-zeros", message, f"If they are amounts, set --read number={name}.")]
    if kind := unread_as(series):
        row = series.str.contains(_UNREAD[kind]).arg_true()[0]
        message = (
            f"Column {name!r} looks like {kind}, but is read as {column.kind}: worthit does not read the spelling "
            f"{shown(series[row])}, first at {sample.place(row)}."
        )
        action = (
            f"Save them as plain {kind}; or to read such cells as missing, set --read {kind[:-1]}={name}."
        )
        return [Finding("unread-spelling", message, action, {"column": name, "place": sample.place(row)})]
    return []


def _century(column: Column, series: pl.Series, sample: Sample) -> list[Finding]:
    some = series.head(2000)
    moved = (column.parse(some) != as_times(some, column.dates)).arg_true()
    if not moved.len():
        return []
    message = (
        f"The years of two digits in column {column.name!r} are read as from {column.last_year - 99} to "
        f"{column.last_year}; see {sample.place(moved[0])}: {shown(series[moved[0]])}."
    )
    return [Finding("century-chosen", message, "If that is wrong, save them with four digits.")]
