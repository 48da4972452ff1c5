"""Works out which spellings in a column of categories or labels mean the same, and which mean nothing."""

import re
from collections import defaultdict
from dataclasses import replace

import polars as pl

from worthit.data.cells.spellings import BOOLEANS, MISSING
from worthit.data.cells.text import as_keys, as_text
from worthit.data.files.names import name_words, word_set
from worthit.data.files.notes import shown
from worthit.data.files.sampling import Sample
from worthit.data.parsing.columns import Column
from worthit.findings import Finding

_PLACE_WORDS = word_set("region continent country market territory geo")
_CONTINENTS = word_set("europe asia africa emea apac latam")
_MOST_COMPARED = 20_000


def as_category(column: Column, series: pl.Series, sample: Sample) -> tuple[Column, list[Finding]]:
    """The column with its rules for spellings, and a finding if any that differ are read as one."""
    spellings = as_text(series.unique(maintain_order=True).head(_MOST_COMPARED)).drop_nulls()
    option = sample.table.options.na
    if option == "keep":
        column = replace(column, not_missing=tuple(sorted(MISSING - {""})))
    elif option is None and (spellings == "NA").any() and _is_code(column.name, spellings, sample):
        column = replace(column, not_missing=("na",))
    keys = column.parse(spellings)
    present = set(keys.drop_nulls()) if keys.n_unique() <= 2 * len(BOOLEANS) else set()
    pair = next((pair for pair in BOOLEANS if present.issuperset(pair)), None)
    if pair and not column.keep_case and present <= {word for pair in BOOLEANS for word in pair}:
        column = replace(column, booleans=pair)
    merged = _merged(column, spellings) if column.booleans or keys.n_unique() < keys.len() else []
    if any(map(_case_tells_apart, merged)):
        column = replace(column, keep_case=True)
        merged = _merged(column, spellings)
    if not merged:
        return column, []
    later = as_text(series).is_in([spelling for same in merged for spelling in same[1:]]).arg_true()
    groups = "; ".join(" and ".join(map(shown, same[:4])) for same in merged[:5])
    message = (
        f"In column {column.name!r}, these spellings are read as one, in {later.len():,} of the rows from "
        f"{sample.place(later[0])} on: {groups}."
    )
    return column, [
        Finding("labels-merged", message, "If letter case tells them apart, set --read case=keep.")
    ]


def _is_code(name: str, spellings: pl.Series, sample: Sample) -> bool:
    """NA is North America or Namibia among other such codes, unless the table has it for missing numbers."""
    others = spellings.filter(as_keys(spellings).is_not_null())
    booleans = others.str.to_lowercase().is_in([word for pair in BOOLEANS for word in pair]).all()
    codes = others.str.contains(r"^[A-Z]{2,5}$").all() and not booleans
    places = _PLACE_WORDS.intersection(name_words(name)) or _CONTINENTS.intersection(
        others.str.to_lowercase()
    )
    if not others.len() or not (codes or places):
        return False
    with_na = (cells for cells in sample.frame if cells.dtype == pl.String and (cells == "NA").any())
    return not any(cells.cast(pl.Float64, strict=False).count() for cells in with_na)


def _merged(column: Column, spellings: pl.Series) -> list[list[str]]:
    keys, by_key = column.parse(spellings), defaultdict(list)
    shared = keys.is_duplicated() & keys.is_not_null()
    for key, spelling in zip(keys.filter(shared), spellings.filter(shared), strict=True):
        by_key[key].append(spelling)
    return [same for each in by_key.values() if len(same := list(dict.fromkeys(each))) > 1]


def _case_tells_apart(same: list[str]) -> bool:
    """As it does genotypes such as Aa and aa, and codes such as x7Kq and X7kQ. Nobody types a word so."""
    if all(re.fullmatch(r"(?i)(?:([a-z])\1)+", each) for each in same):
        return any(not each.islower() and not each.isupper() for each in same)
    odd = [each for each in same if each not in (each.lower(), each.upper(), each.title(), each.capitalize())]
    return len(odd) > 1 and all(re.fullmatch(r"(?a)(?=.*\d)\w+", each) for each in odd)
