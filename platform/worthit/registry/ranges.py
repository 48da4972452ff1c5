"""Ranges, such as `lr=1e-4..1`. Until a search picks a value, the option holds a number that carries its range."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from worthit.errors import InputError

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})")


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both included. If it is `whole`, only the whole ones."""

    low: float
    high: float
    whole: bool = False

    @classmethod
    def parse(cls, text: str) -> "Range | None":
        """None for text that is no range. It is whole if both ends are written as whole numbers."""
        if not (match := _RANGE.fullmatch(text)):
            return None
        low, high = map(float, match.groups())
        if not (low < high and math.isfinite(high - low)):
            raise InputError(f"The range {text} must go from a smaller number to a larger one.")
        return cls(low, high, all(end.lstrip("+-").isdecimal() for end in match.groups()))

    @property
    def log(self) -> bool:
        """Whether it is searched on a log scale: if it is positive, and spans a factor of ten or more."""
        return self.low > 0 and self.high >= 9.999 * self.low

    def at(self, share: float) -> float:
        """The value this share of the way along, from 0 to 1."""
        low, high = self.low, self.high
        return self.nearest(low * (high / low) ** share if self.log else low + share * (high - low))

    def nearest(self, number: float) -> float:
        """The nearest value that is in the range and short enough to read in a trial's name."""
        number = min(max(float(number), self.low), self.high)
        if self.whole:
            return round(number)
        digits = 3 - math.floor(math.log10(number if self.log else (self.high - self.low) / 10))
        return min(max(round(number, digits), self.low), self.high) + 0.0

    def standing_at(self, default: Any) -> Any:
        """The number that stands for this range, and is tried first: the default if it fits, or else the middle."""
        fits = isinstance(default, int | float) and self.low <= default <= self.high
        number = (_WholeStandIn if self.whole else _StandIn)(default if fits else self.at(0.5))
        number.range = self
        return number

    def __str__(self) -> str:
        ends = (self.low, self.high)
        return "..".join(str(int(end) if self.whole else float(end)) for end in ends)


class _Ranged:
    range: Range

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Ranged) and self.range == other.range

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.range)

    def __repr__(self) -> str:
        return str(self.range)


class _StandIn(_Ranged, float):
    pass


class _WholeStandIn(_Ranged, int):
    pass


def ranges_in(options: Mapping[str, Any]) -> dict[str, Range]:
    """Those of the options that are still to be searched."""
    return {name: value.range for name, value in options.items() if isinstance(value, _Ranged)}


def refuse_ranges(owner: str, options: Mapping[str, Any]) -> None:
    for name, span in ranges_in(options).items():
        raise InputError(
            f"{owner}: {name}={span} is a range, but one value is needed here. "
            "train, compare, sweep and the recommenders search ranges."
        )
