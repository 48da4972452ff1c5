"""What sets a shop's order lines apart from ratings: quantities, prices and returns."""

from collections.abc import Iterable

import polars as pl

from worthit.data import as_keys, as_numbers, name_words

_QUANTITY_WORDS = {"quantity", "qty", "units"}
_AMOUNT_WORDS = _QUANTITY_WORDS | {"price", "unitprice", "cost", "amount", "revenue", "subtotal", "spend"}
_LINE_WORDS = {"order", "ordered", "line", "item", "sold"}
_STATUS_WORDS = {"status", "type", "event", "action"}
_UNDONE = ["return", "returned", "refund", "refunded", "cancelled", "canceled", "cancellation"]


def is_amount(name: str) -> bool:
    return not _AMOUNT_WORDS.isdisjoint(name_words(name))


def has_long_tail(numbers: pl.Series) -> bool:
    """As counts and prices have, and no rating scale."""
    sizes = numbers.drop_nulls().abs()
    sizes = sizes.filter(sizes > 0)
    return bool((sizes > 10 * max(sizes.quantile(0.75) or 0, 1)).sum() > 0.002 * len(sizes) + 1)


def are_returns(frame: pl.DataFrame, columns: Iterable[str]) -> pl.Series:
    """The lines that undo a purchase: with no positive quantity, a negative amount, or a status that says so."""
    undone = pl.repeat(False, frame.height, eager=True)
    for name in columns:
        words = set(name_words(name))
        if words & _QUANTITY_WORDS and words <= _QUANTITY_WORDS | _LINE_WORDS:
            undone |= (as_numbers(frame[name]) <= 0).fill_null(False)
        elif is_amount(name) and words.isdisjoint({"discount", "coupon", "net", "profit"}):
            undone |= (as_numbers(frame[name]) < 0).fill_null(False)
        elif words & _STATUS_WORDS and not frame[name].dtype.is_numeric():
            undone |= as_keys(frame[name]).is_in(_UNDONE).fill_null(False)
    return undone
