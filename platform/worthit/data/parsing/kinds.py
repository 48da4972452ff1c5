"""Works out what each column holds: numbers, dates, categories or free text."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from worthit.data.files.frames import VECTOR
from worthit.data.files.names import name_words
from worthit.data.files.notes import listed, shown
from worthit.data.files.sampling import Sample
from worthit.data.parsing.cells import as_keys, as_text
from worthit.data.parsing.columns import Column, Kind, odd_cells
from worthit.data.parsing.conventions import Conventions
from worthit.data.parsing.dates import DATE_WORDS, are_versions, as_times
from worthit.data.parsing.numbers import as_numbers
from worthit.data.parsing.spellings import NO_NUMBER
from worthit.findings import Finding

# Numbers under such a name stand for things, and have no size.
_CODE_WORDS = {"id", "zip", "zipcode", "postcode", "postal", "code", "sku"}
_UNIT = r"^[-+]?\d[\d.,]*( ?[\p{L}°µ][\p{L}°/²³.]{0,7})$"
# Few letters, and those at an end or as an exponent.
_FIGURE_LIKE = r"^[A-Z]{0,3}[^a-zA-Z]+(?:[eE][-+]?[0-9]+|[A-Z]{3}|kr\.?|z.)?$"
_FEW = 20


def infer_columns(sample: Sample, ignored: Collection[str] = ()) -> tuple[list[Column], list[Finding]]:
    """Every column's kind and spelling. An `ignored` column raises no doubts."""
    table = sample.table
    asked = {table.column(name): kind for name, kind in table.options.kinds().items()}
    columns, findings = [], []
    for series in sample.frame:
        if series.name in asked:
            column = Column(series.name, asked[series.name])  # type: ignore[arg-type]
        else:
            column, odd = _inferred(series)
            if odd is not None and series.name not in ignored:
                findings.append(_mixed(column, series, odd, sample))
        columns.append(replace(column, keep_case=table.options.case == "keep"))
    conventions = Conventions(sample, columns)
    return [conventions.settle(column, strict=column.name not in ignored) for column in columns], findings


def _inferred(series: pl.Series) -> tuple[Column, pl.Series | None]:
    """The column, and its odd cells if it is mostly numbers and yet is not read as numbers."""
    name, dtype = series.name, series.dtype
    if dtype == VECTOR:
        return Column(name, "vector"), None
    if dtype in (pl.Date, pl.Datetime):
        return Column(name, "date"), None
    if dtype in (pl.Boolean, pl.Binary, pl.Object):
        return Column(name, "category"), None
    if dtype.is_numeric() or dtype.is_temporal():
        return Column(name, _numeric_kind(series, as_numbers(series))), None
    plain = series.cast(pl.Float64, strict=False)
    if plain.null_count() == series.null_count():
        return Column(name, _numeric_kind(series, plain)), None
    # A look at a few cells spares a column of words the parsing of every one.
    said = series.drop_nulls()
    some = said.gather_every(said.len() // 1000 + 1)
    figures = some.str.contains(_FIGURE_LIKE)
    mixed = None
    if 4 * figures.sum() >= some.len() or some.filter(~figures).n_unique() <= 3:
        numbers = as_numbers(series)
        odd = odd_cells(series, numbers)
        if _fits(series, numbers, odd):
            return Column(name, _numeric_kind(series, numbers)), None
        mixed = odd if numbers.count() > odd.len() else None
    if _fits_dates(some):
        return Column(name, "date"), None
    if unit := _unit(some):
        return Column(name, "number", unit=unit), None
    return Column(name, _wordy_kind(series)), mixed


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


def _numeric_kind(series: pl.Series, numbers: pl.Series) -> Kind:
    words = name_words(series.name)
    if (
        not (_CODE_WORDS | DATE_WORDS).intersection(words)
        or not numbers.count()
        or not (numbers % 1 == 0).all()
    ):
        return "number"
    if DATE_WORDS.intersection(words) and as_times(series.drop_nulls().head(200)).null_count() == 0:
        return "date"
    return "category" if words[-1] in _CODE_WORDS else "number"


def _unit(said: pl.Series) -> str:
    if 2 * said.str.contains("^[-+]?[0-9]").sum() < said.len():
        return ""
    said = said.filter(~said.str.to_lowercase().is_in(list(NO_NUMBER)))
    units = said.str.extract(_UNIT)
    if units.count() < 0.9 * said.len() or units.drop_nulls().n_unique() != 1 or said.n_unique() <= _FEW:
        return ""
    return units.drop_nulls()[0]


def _wordy_kind(series: pl.Series) -> Kind:
    keys = as_keys(series.gather_every(series.len() // 20_000 + 1)).drop_nulls()
    distinct = as_text(keys.unique())
    # A script without spaces has a word in every few characters.
    gaps = distinct.str.count_matches(r"[\s|,;/]+|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}").to_numpy()
    if not gaps.size:
        return "category"
    varied = distinct.len() > keys.len() / 2 or (distinct.len() > 5 * _FEW and gaps.mean() >= 3)
    return "text" if varied and gaps.mean() >= 1 else "category"


def _mixed(column: Column, series: pl.Series, odd: pl.Series, sample: Sample) -> Finding:
    others = series.gather(odd).unique(maintain_order=True)
    return Finding(
        "mixed-column",
        f"Column {column.name!r} is mostly numbers, but is read as {column.kind} because of {listed(others, 3)}; "
        f"the first is at {sample.place(odd[0])}: {shown(series[odd[0]])}.",
        f"To read such cells as missing, set --read number={column.name}.",
        {"column": column.name, "place": sample.place(odd[0])},
    )
