"""Numbers as people read them, the same in the terminal and in reports."""

import math
from numbers import Integral, Real


def number(value: object) -> str:
    """Six significant digits, with separators in place of an exponent where that is short. Text stays as it is."""
    if value is None:
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if math.isnan(value):
        return "–"
    return f"{float(value):,.0f}" if 1e5 <= abs(float(value)) < 1e13 else f"{float(value):,.6g}"


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
