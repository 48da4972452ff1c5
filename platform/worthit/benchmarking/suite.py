"""A suite: the optimizers, problems and seeds of a benchmark, from a TOML file or built in."""

import glob
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worthit import registry
from worthit.benchmarking.generated import GENERATED, generated_problem
from worthit.benchmarking.problem import Problem, experiment_problem, table_problem
from worthit.errors import InputError, unknown
from worthit.storage import read_toml

VERSION = 1
BUILT_IN_OPTIMIZERS = ("minibatch", "momentum", "adagrad", "adam", "schedule-free", "prodigy", "lbfgs")
MOST_SEEDS = MOST_TRIALS = 100

_TEXT, _TEXTS, _COUNT, _NUMBER = "text in quotes", "a list of texts", "a whole number from 1", "a number"
_KEYS = {"version": _COUNT, "optimizers": _TEXTS, "seeds": _COUNT, "trials": _COUNT, "plugin": _TEXTS}
_COMMON = {"name": _TEXT, "target_loss": _NUMBER}
# The key that sets a problem's kind, and the keys that go with it.
_KINDS = {
    "data": {
        "target": "a column",
        "model": _TEXT,
        "epochs": _COUNT,
        "loss": _TEXT,
        "drop": _TEXTS,
        "read": _TEXTS,
    },
    "experiment": {"loss": _TEXT},
    "generated": {"epochs": _COUNT},
}
_FITS = {
    _TEXT: lambda value: isinstance(value, str) and value.strip(),
    _TEXTS: lambda value: isinstance(value, str | list) and all(isinstance(one, str) for one in value),
    _COUNT: lambda value: type(value) is int and value >= 1,
    _NUMBER: lambda value: type(value) in (int, float) and math.isfinite(value),
    "a column": lambda value: type(value) in (str, int),
}


@dataclass(frozen=True)
class OptimizerEntry:
    """An optimizer under its name in the results. The options that are `fixed` are never tuned."""

    name: str
    optimizer: Any
    fixed: frozenset[str]


@dataclass(frozen=True)
class Suite:
    """`trials` is the number of tuning trials that each optimizer gets on each problem."""

    contenders: Sequence[OptimizerEntry]
    problems: Sequence[Problem]
    seeds: int = 5
    trials: int = 8

    def __post_init__(self) -> None:
        for name, most in (("seeds", MOST_SEEDS), ("trials", MOST_TRIALS)):
            if type(count := getattr(self, name)) is not int or not 1 <= count <= most:
                raise InputError(f"{name} must be a whole number from 1 to {most}, but got {count!r}.")
        if len(self.contenders) * len(self.problems) > registry.MAX_TRIALS:
            raise InputError(
                f"A suite may have at most {registry.MAX_TRIALS:,} pairs of optimizer and problem."
            )


def read_suite(file: str | os.PathLike[str] | None, optimizers: Any = None) -> Suite:
    """With no file, the built-in suite. `optimizers` join the suite's own. Paths are relative to the file."""
    given = list(optimizers) if isinstance(optimizers, list | tuple) else [optimizers] * bool(optimizers)
    if file is None:
        problems = [generated_problem(kind, kind) for kind in GENERATED]
        return Suite(_contenders([*given, *BUILT_IN_OPTIMIZERS]), problems)
    path = Path(file).expanduser()
    try:
        content = read_toml(path)
        tables = content.pop("problem", None)
        _check(content, _KEYS, ["problem"])
        if content.get("version", VERSION) > VERSION:
            raise InputError(
                f"its version is newer than {VERSION}, which this worthit reads. Upgrade worthit."
            )
        if not (tables and isinstance(tables, list) and all(isinstance(one, dict) for one in tables)):
            raise InputError("it needs at least one [[problem]] table, with data and target.")
        for plugin in _listed(content.get("plugin", [])):
            registry.load_file(path.parent / plugin)
        if not (contenders := _contenders([*given, *_listed(content.get("optimizers", []))])):
            raise InputError(
                'it names no optimizer. Add optimizers = ["adam", "lbfgs"], or give --optimizer.'
            )
        problems = []
        for number, table in enumerate(tables, 1):
            try:
                problems.append(_problem(dict(table), path.parent, [one.name for one in problems]))
            except InputError as error:
                raise InputError(f"problem {number}: {error}") from None
        return Suite(
            contenders, problems, **{key: content[key] for key in ("seeds", "trials") if key in content}
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _contenders(specs: Sequence[Any]) -> list[OptimizerEntry]:
    found: dict[str, OptimizerEntry] = {}
    for spec in specs:
        if isinstance(spec, str):
            name, points = registry.parse_spec(spec)
            pairs = [(text := registry.format_spec(name, point), text) for point in points]
        else:
            pairs = [(registry.spec_of(one), one) for one in registry.gather("optimizer", spec)]
        for label, given in pairs:
            fixed = frozenset(key.casefold() for key in registry.parse_spec(label)[1][0])
            found.setdefault(label, OptimizerEntry(label, registry.gather("optimizer", given)[0], fixed))
    return list(found.values())


def _problem(table: dict[str, Any], folder: Path, taken: Sequence[str]) -> Problem:
    if len(kinds := [kind for kind in _KINDS if kind in table]) != 1:
        raise InputError("it needs just one of the keys data, experiment and generated.")
    (kind,) = kinds
    _check(table, {kind: _TEXT} | _COMMON | _KINDS[kind])
    if table.get("name") in taken:
        raise InputError(f"another problem is already called {table['name']!r}.")
    source = table.pop(kind)
    stem = Path(source).name.partition(".")[0] if kind == "data" else source
    names = [stem, *(f"{stem}, {table[key]}" for key in ("model", "target") if key in table)]
    name = table.pop("name", next((one for one in names if one not in taken), f"{stem}, {len(taken) + 1}"))
    if kind == "experiment":
        return experiment_problem(name, source, **table)
    if kind == "generated":
        if source not in GENERATED:
            raise unknown("generated problem", source, GENERATED)
        return generated_problem(name, source, **table)
    if "target" not in table:
        raise InputError("target is missing: the column to predict.")
    place = folder / Path(source).expanduser()
    return table_problem(
        name, place if place.exists() else str(Path(glob.escape(str(folder)), source)), **table
    )


def _check(table: Mapping[str, Any], keys: Mapping[str, str], others: Sequence[str] = ()) -> None:
    for key, value in table.items():
        if key not in keys:
            raise unknown("key", key, [*keys, *others])
        if not _FITS[keys[key]](value):
            raise InputError(f"{key} must be {keys[key]}, but is {repr(value)[:80]}.")


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
