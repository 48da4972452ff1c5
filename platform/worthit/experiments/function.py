"""`@worthit.experiment`: a user's function as a plugin, whose keyword arguments are its options."""

import dataclasses
import inspect
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, overload

from worthit import registry
from worthit.errors import InputError


class Experiment:
    """An `experiment` plugin. `bowl(x=1)` sets options, and calling that with a trial runs the function."""

    name: ClassVar[str]
    _function: ClassVar[Callable[..., Any]]
    _paths: ClassVar[frozenset[str]]

    def __init__(self, **options: Any) -> None:
        raise NotImplementedError

    def __call__(self, trial: Any) -> Any:
        options = registry.options_of(self)
        paths = {key: Path(options[key]) for key in self._paths if options[key] is not None}
        return type(self)._function(trial, **options | paths)


@overload
def experiment(function: Callable[..., Any], /) -> type[Experiment]: ...
@overload
def experiment(*, name: str) -> Callable[[Callable[..., Any]], type[Experiment]]: ...
def experiment(function: Callable[..., Any] | None = None, /, *, name: str | None = None) -> Any:
    """Makes `function(trial, option=default, ...)` an experiment that `worthit sweep` can run, by its name."""
    if function is None:
        return lambda function: _plugin_of(function, name)
    return _plugin_of(function, name)


def _plugin_of(function: Callable[..., Any], name: str | None) -> type[Experiment]:
    name = name or function.__name__
    parameters = list(inspect.signature(function).parameters.values())
    first = parameters[0] if parameters else None
    if first is None or first.kind > first.POSITIONAL_OR_KEYWORD or first.default is not first.empty:
        raise InputError(f"{name} must take the trial first, as in def {name}(trial, lr: float = 0.1).")
    plain = inspect.unwrap(function)
    if inspect.isgeneratorfunction(plain) or inspect.iscoroutinefunction(plain):
        raise InputError(f"{name} must be a plain function, with no yield or async. Call trial.log instead.")
    fields, paths = [], set()
    for parameter in parameters[1:]:
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        if parameter.name == "name":
            raise InputError(f"{name} cannot have an option called name, which is the experiment's own.")
        annotation = _annotation(plain, parameter)
        if Path in (annotation, *typing.get_args(annotation)):
            paths.add(parameter.name)
            annotation = str | None if type(None) in typing.get_args(annotation) else str
        if registry.is_option_type(annotation):
            fields.append((parameter.name, annotation, _field(parameter)))
        elif parameter.default is parameter.empty:
            raise InputError(
                f"{name}: {parameter.name} needs a default, since a SPEC can only give it a number, text, "
                "true or false, a Path or a Literal."
            )
    namespace = {"name": name, "_function": staticmethod(function), "_paths": frozenset(paths)}
    cls = dataclasses.make_dataclass(
        function.__name__, fields, bases=(Experiment,), namespace=namespace, frozen=True, kw_only=True
    )
    cls.__module__, cls.__qualname__ = function.__module__, function.__qualname__
    cls.__doc__ = function.__doc__ or ""
    return registry.declare("experiment", cls)


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Without an annotation the default tells the type. `lr=1` may still be given 0.5."""
    default = getattr(parameter.default, "default", parameter.default)
    if parameter.annotation is parameter.empty:
        if default is None or default is parameter.empty:
            return int | float | str | None
        return Path if isinstance(default, Path) else int | float if type(default) is int else type(default)
    holder = types.SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    try:
        annotation = typing.get_type_hints(holder, getattr(function, "__globals__", {}))[parameter.name]
    except NameError:
        return object
    return annotation | None if default is None and isinstance(annotation, type) else annotation


def _field(parameter: inspect.Parameter) -> Any:
    default = parameter.default
    if isinstance(default, dataclasses.Field):
        return dataclasses.field(default=default.default, metadata=default.metadata)
    if default is parameter.empty:
        return dataclasses.field()
    return dataclasses.field(default=str(default) if isinstance(default, Path) else default)
