"""Options as the fields of a dataclass, and the flow and the click parameters that are made of them."""

import dataclasses
import functools
import inspect
import math
import numbers
import re
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import click

from worthit.errors import InputError, unknown
from worthit_flows import runtime

REQUIRED: Any = dataclasses.MISSING
Declared = TypeVar("Declared", bound="FlowOptions")


def option(default: Any, metavar: str | None, help: str, *, positional: bool = False, **settings: Any) -> Any:
    """`between` bounds a whole number, `choices` a word, and `flag` respells it. Other settings are click's."""
    metadata = {"metavar": metavar, "help": help, **settings}
    return dataclasses.field(default=default, kw_only=not positional, metadata=metadata)


def argument(default: Any = REQUIRED, **settings: Any) -> Any:
    return dataclasses.field(default=default, kw_only=False, metadata=settings)


@typing.dataclass_transform(kw_only_default=True, field_specifiers=(option, argument))
class FlowOptions:
    """A subclass is a frozen dataclass. What the command would refuse is refused in a call from Python too."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        for field in _fields(type(self)):
            if (value := getattr(self, field.name)) is None and field.default is None:
                continue
            if (choices := field.metadata.get("choices")) and value not in choices:
                raise unknown(field.name.replace("_", " "), str(value), choices)
            least, most = field.metadata.get("between", (None, None))
            if least is None or (
                isinstance(value, numbers.Integral) and least <= int(value) <= (most or math.inf)
            ):
                continue
            span = f"from {least:,} to {most:,}" if most else f"of at least {least:,}"
            raise InputError(f"{field.name} must be a whole number {span}, but got {value!r}.")

    @classmethod
    def flow_name(cls) -> str:
        return "-".join(re.findall("[A-Z][a-z]+", cls.__name__)[:-1]).lower()

    @classmethod
    def parameters(cls, *names: str) -> list[click.Parameter]:
        """Those of these names, or else all."""
        return [_parameter(field) for field in _fields(cls) if field.name in names or not names]


def flow_for(kind: type[Declared]) -> Callable[[Callable[[Declared], Any]], "runtime.Flow"]:
    """Declares a flow whose parameters are these options. Its function is given them as one object."""

    def declare(function: Callable[[Declared], Any]) -> "runtime.Flow":
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(kind(*args, **kwargs))

        returned = inspect.signature(function).return_annotation
        vars(call)["__signature__"] = inspect.signature(kind).replace(return_annotation=returned)
        return runtime.flow(kind.flow_name())(call)

    return declare


def _fields(kind: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(kind)


def _parameter(field: dataclasses.Field[Any]) -> click.Parameter:
    settings, default, name = dict(field.metadata), field.default, field.name.replace("_", "-")
    if "help" not in settings:
        return click.Argument([field.name], required=default is REQUIRED, **settings)
    kinds = set(typing.get_args(field.type) or [field.type]) - {type(None)}
    flag = settings.pop("flag", f"--{name}/--no-{name}" if default is True else f"--{name}")
    if "between" in settings:
        settings["type"] = click.IntRange(*settings.pop("between"))
    elif "choices" in settings:
        settings["type"] = click.Choice(settings.pop("choices"))
    elif kinds == {bool}:
        settings |= {"is_flag": True, "default": default}
    settings.setdefault("type", kinds.pop() if kinds in ({int}, {float}, {bool}) else str)
    if type(default) in (int, float, str):
        settings |= {"default": default, "show_default": True}
    return click.Option([flag, field.name], required=default is REQUIRED, **settings)
