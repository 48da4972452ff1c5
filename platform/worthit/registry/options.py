"""A plugin's dataclass fields are its options: this declares, describes, converts and checks them."""

import dataclasses
import inspect
import math
import numbers
import operator
import sys
import types
import typing
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

from worthit.errors import InputError
from worthit.registry.ranges import Range, ranges_in

T = TypeVar("T")

_BOUNDS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}
_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_WORDING = {int: "a whole number", float: "a number", bool: "true or false", str: "text", type(None): "none"}


def option(
    default: T,
    help: str = "",
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> T:
    """A dataclass field with help text and bounds: `lr: float = option(0.1, "Step size.", above=0)`."""
    bounds = {"at_least": at_least, "above": above, "at_most": at_most, "below": below}
    metadata = {"help": help} | {key: bound for key, bound in bounds.items() if bound is not None}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Option:
    """One option of a plugin. `accepts` holds types, and the literal values that it may take."""

    name: str
    default: Any
    help: str
    accepts: tuple[Any, ...]
    bounds: dict[str, float]

    @property
    def required(self) -> bool:
        # By type: a class that was sent to a worker holds a copy of the marker.
        return isinstance(self.default, type(dataclasses.MISSING))

    @property
    def expected(self) -> str:
        """What the option takes, in words."""
        limits = " and ".join(f"{key.replace('_', ' ')} {bound:,.10g}" for key, bound in self.bounds.items())
        return " or ".join(
            _WORDING.get(choice, str(choice)) + (f" {limits}" if limits and choice in (int, float) else "")
            for choice in self.accepts
        )

    def convert(self, owner: str, value: Any) -> Any:
        """The value as the option's type, from text or from a Python value; an InputError if it does not fit."""
        if ranges_in({self.name: value}):
            return value
        if isinstance(value, str) and {int, float} & set(self.accepts) and (span := Range.parse(value)):
            return self._ranged(owner, span)
        for choice in self.accepts:
            try:
                converted = _as(choice, value)
            except (KeyError, OverflowError, TypeError, ValueError):
                continue
            if choice not in (int, float) or self._within_bounds(converted):
                return converted
        raise InputError(f"{owner}: {self.name} must be {self.expected}, but got {value!r}.")

    def _ranged(self, owner: str, span: Range) -> Any:
        for end in (span.low, span.high):
            self.convert(owner, f"{end:.17g}" if end.is_integer() else end)
        whole = int in self.accepts and (span.whole or float not in self.accepts)
        return dataclasses.replace(span, whole=whole).standing_at(self.default)

    def _within_bounds(self, number: float) -> bool:
        return all(_BOUNDS[key](number, bound) for key, bound in self.bounds.items())


@cache
def declared_options(cls: type) -> dict[str, Option]:
    """The options of a plugin class, by name."""
    return {
        field.name: Option(
            name=field.name,
            default=field.default_factory() if callable(field.default_factory) else field.default,
            help=field.metadata.get("help", ""),
            # Text accepts anything, so it is tried last.
            accepts=tuple(sorted(_choices(_annotation(cls, field)), key=lambda choice: choice is str)),
            bounds={key: field.metadata[key] for key in _BOUNDS if key in field.metadata},
        )
        for field in dataclasses.fields(cls)
        if field.init
    }


def options_of(instance: object) -> dict[str, Any]:
    """Every option of a plugin instance, with its value."""
    cls: type = type(instance)
    return {name: getattr(instance, name) for name in declared_options(cls)}


def is_option_type(annotation: Any) -> bool:
    try:
        return bool(_choices(annotation))
    except TypeError:
        return False


def _annotation(cls: type, field: dataclasses.Field[Any]) -> Any:
    # One field at a time: the class's other annotations may name types imported only for type checkers.
    owner = next(base for base in cls.__mro__ if field.name in inspect.get_annotations(base))
    holder = types.SimpleNamespace(__annotations__={field.name: field.type})
    namespace = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    return typing.get_type_hints(holder, namespace)[field.name]


def _choices(annotation: Any) -> list[Any]:
    origin = typing.get_origin(annotation)
    if origin is Literal:
        return list(typing.get_args(annotation))
    if origin in (typing.Union, types.UnionType):
        return [choice for member in typing.get_args(annotation) for choice in _choices(member)]
    if annotation not in _WORDING:
        raise TypeError(f"an option must be int, float, bool, str, None or a Literal, not {annotation}")
    return [annotation]


def _as(choice: Any, value: Any) -> Any:
    folded = str(value).casefold()
    if choice is bool:
        return _TRUTH[folded]
    if choice is str:
        return str(value)
    if choice in (int, float):
        if choice is int and (isinstance(value, numbers.Integral) or folded.isdecimal()):
            return int(value)
        number = float(value)
        if not math.isfinite(number) or (choice is int and not number.is_integer()):
            raise ValueError(value)
        return choice(number)
    literal = None if choice is type(None) else choice
    return {str(literal).casefold(): literal}[folded]
