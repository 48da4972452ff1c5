"""Cells as ratings."""

import polars as pl

from worthit.data import as_keys, as_numbers
from worthit.data.cells.numbers import Decimal

_LIKED = "true t yes y like liked up thumbsup recommended positive 👍"
_DISLIKED = "false f no n dislike disliked down thumbsdown notrecommended negative 👎"
_VERDICTS = dict.fromkeys(_LIKED.split(), 1.0) | dict.fromkeys(_DISLIKED.split(), 0.0)


def as_ratings(cells: pl.Series, decimal: Decimal | None = None, presumed: Decimal = "point") -> pl.Series:
    """Numbers, with 1 and 0 for words such as yes and no. Among stars, a stray "no" is null and not a 0."""
    numbers = as_numbers(cells, decimal, presumed).cast(pl.Float64)
    if numbers.null_count() == cells.null_count() or not numbers.drop_nulls().is_in([0.0, 1.0]).all():
        return numbers
    words = as_keys(cells).str.replace_all("[ _-]", "")
    return numbers.fill_null(words.replace_strict(_VERDICTS, default=None, return_dtype=pl.Float64))
