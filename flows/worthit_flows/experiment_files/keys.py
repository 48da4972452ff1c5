"""The keys that each flow takes. They are its own options, so they are declared nowhere else."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import click

import worthit_flows
from worthit.arguments import one_or_many
from worthit.errors import InputError, unknown
from worthit_flows import options
from worthit_flows.experiment_files.values import at, text, wrong


def flow_names() -> list[str]:
    """Every flow that has a command: `worthit recommender fit` is `recommender-fit`."""
    return [name.replace("_", "-") for name in dir(worthit_flows) if _class_name(name) in dir(options)]


def flow_named(written: str) -> str:
    if (name := re.sub(r"[ _-]+", "-", written.strip().casefold())) not in flow_names():
        raise unknown("flow", written, flow_names())
    return name


def flow_of(name: str) -> Any:
    return getattr(worthit_flows, "batch_predict" if name == "predict" else name.replace("-", "_"))


def parameters_of(flow: str) -> dict[str, click.Parameter]:
    """The command's arguments and options, by the flow's keyword."""
    return {str(one.name): one for one in getattr(options, _class_name(flow)).parameters()}


def placeholder(parameter: click.Parameter) -> str:
    """What the command's help shows for the value, such as SPEC, NAME or FILE."""
    shown = parameter.human_readable_name if isinstance(parameter, click.Argument) else parameter.metavar
    return (shown or "").strip("[].")


def names_a_model(parameter: click.Parameter | None) -> bool:
    return isinstance(parameter, click.Argument) and placeholder(parameter) == "NAME"


def is_input(parameter: click.Parameter) -> bool:
    """Whether it is an argument that names the flow's data."""
    is_argument = isinstance(parameter, click.Argument)
    return is_argument and placeholder(parameter) != "SPEC" and not names_a_model(parameter)


def read_options(flow: str, given: Mapping[str, Any], other_keys: tuple[str, ...]) -> dict[str, Any]:
    """The flow's keyword arguments, converted as its command would."""
    parameters = parameters_of(flow)
    aliases = {alias: key for key, parameter in parameters.items() for alias in _aliases(parameter)}
    values: dict[str, Any] = {}
    for written, value in given.items():
        key = written if written in parameters else aliases.get(written)
        if key is None:
            raise unknown(f"{flow} key", written, dict.fromkeys([*parameters, *other_keys]))
        with at(written):
            if key in values:
                raise InputError(f"is another name for {key}; give one of them.")
            values[key] = _converted(parameters[key], value)
    for key, parameter in parameters.items():
        if parameter.required and key not in values:
            raise InputError(f"{key}: is missing, and {flow} needs it.")
    return {key: value for key, value in values.items() if value != ()}


def _class_name(flow: str) -> str:
    return f"{re.sub('[_-]', '', flow.title())}Options"


def _aliases(parameter: click.Parameter) -> list[str]:
    """A command's input is `data`, or what its help calls it, such as `ratings`. An option is as it is typed."""
    if is_input(parameter):
        return ["data", placeholder(parameter).partition(".")[0].lower()]
    return [typed[2:].replace("-", "_") for typed in parameter.opts if typed.startswith("--")]


def _converted(parameter: click.Parameter, value: Any) -> Any:
    if not parameter.multiple and parameter.nargs == 1:
        return _single(parameter, value)
    if parameter.metavar == "KEY=VALUE" and isinstance(value, dict):
        value = list(_settings(value))
    return tuple(_single(parameter, item) for item in one_or_many(value))


def _settings(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        for item in one_or_many(value):
            yield f"{key}={('no', 'yes')[item] if isinstance(item, bool) else item}"


def _single(parameter: click.Parameter, value: Any) -> Any:
    """Click would take 2.7 or true for a whole number, so TOML's own type is checked first."""
    kind = parameter.type
    if isinstance(value, list) and not parameter.multiple and parameter.nargs == 1:
        raise wrong("one value, not a list", value)
    if isinstance(kind, click.types.BoolParamType):
        if not isinstance(value, bool):
            raise wrong("true or false", value)
    elif isinstance(kind, click.types.IntParamType):
        if type(value) is not int:
            raise wrong("a whole number", value)
    elif isinstance(kind, click.types.FloatParamType):
        if type(value) not in (int, float):
            raise wrong("a number", value)
    else:
        value = text(str(value) if type(value) in (int, float) else value)
    try:
        with contextlib.suppress(OverflowError):
            return kind.convert(value, parameter, None)
    except click.BadParameter as error:
        raise InputError(error.message) from None
    raise wrong("a smaller number", value)
