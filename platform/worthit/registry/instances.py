"""Turns SPECs into plugin instances, and back."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from worthit.errors import InputError, unknown
from worthit.registry.catalogue import lookup
from worthit.registry.options import declared_options, options_of
from worthit.registry.ranges import refuse_ranges
from worthit.registry.spec import MAX_TRIALS, format_spec, parse_spec


def create(kind: str, spec: object, *, ranges: bool = False) -> Any:
    """One plugin from its SPEC. An instance is checked and passed through; a class is given its defaults.

    Only with `ranges` may its options be ranges, which a search has yet to settle.
    """
    instance = _one(kind, spec)
    if not ranges:
        refuse_ranges(getattr(instance, "name", kind), options_of(instance))
    return instance


def _one(kind: str, spec: object) -> Any:
    if isinstance(spec, type):
        return _build(spec, {})
    if not isinstance(spec, str):
        if not hasattr(spec, "__dataclass_fields__"):
            raise InputError(f"The {kind} must be a name or a plugin instance, but got {spec!r}.")
        _converted(type(spec), options_of(spec))
        return spec
    instances = expand(kind, spec)
    if len(instances) > 1:
        raise InputError(
            f"{spec!r} is a sweep of {len(instances)}, but one {kind} is needed here; compare runs sweeps."
        )
    return instances[0]


def expand(kind: str, specs: str | Iterable[str]) -> list[Any]:
    """Every distinct plugin instance that these SPECs sweep over, in order. Its options may be ranges."""
    instances: dict[Any, None] = {}
    for spec in [specs] if isinstance(specs, str) else specs:
        name, points = parse_spec(spec)
        cls = lookup(kind, name)
        instances |= {_build(cls, point): None for point in points}
        if len(instances) > MAX_TRIALS:
            raise InputError(f"These {kind}s make more than {MAX_TRIALS:,} trials, which is the limit.")
    return list(instances)


def gather(kind: str, given: Any, expand_spec: Callable[[str], Iterable[Any]] | None = None) -> list[Any]:
    """The distinct plugins of a SPEC or instance, of several, or of None. `expand_spec` stands in for `expand`."""
    found: dict[Any, None] = {}
    for one in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        if isinstance(one, str):
            found |= dict.fromkeys(expand_spec(one) if expand_spec else expand(kind, one))
        else:
            found[_one(kind, one)] = None
    return list(found)


def spec_of(instance: Any) -> str:
    """The shortest SPEC that makes this instance: its name, and the options that differ from their defaults."""
    cls: type = type(instance)
    declared = declared_options(cls)
    changed = {name: value for name, value in options_of(instance).items() if value != declared[name].default}
    return format_spec(instance.name, changed)


def rebuild(cls: type[Any], spec: str) -> Any:
    """An instance of this class, registered or not, with the options of a SPEC that `spec_of` wrote."""
    return _build(cls, parse_spec(spec)[1][0])


def _build(cls: type[Any], given: Mapping[str, Any]) -> Any:
    values = _converted(cls, given)
    try:
        return cls(**values)
    except ValueError as error:
        raise InputError(f"{cls.name}: {str(error).removeprefix(f'{cls.name}: ')}") from error


def _converted(cls: type, given: Mapping[str, Any]) -> dict[str, Any]:
    owner = cls.name  # type: ignore[attr-defined]
    declared = {name.casefold(): option for name, option in declared_options(cls).items()}
    values = {}
    for name, value in given.items():
        if name.casefold() not in declared:
            raise unknown(f"{owner} option", name, declared_options(cls))
        option = declared[name.casefold()]
        values[option.name] = option.convert(owner, value)
    for option in declared.values():
        if option.required and option.name not in values:
            raise InputError(f"{owner} needs {option.name}, as in {owner}:{option.name}=VALUE.")
    return values
