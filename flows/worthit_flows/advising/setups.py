"""From a flow's options to the command that repeats them, and from a champion back to its options."""

import hashlib
import inspect
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from worthit import advice, registry, tracking
from worthit import data as datasets
from worthit.errors import InputError
from worthit.workspace import HOME_VARIABLE, file_name
from worthit_flows.runtime import current

# The options of a champion's run that say how its data was read and scored.
_DATA_OPTIONS = ("validation", "split", "folds", "metric", "task", "weight", "class_weight", "seed")
_FILES = ("data", "validation", "items")


def folder_for(data: Any, target: object, sources: Mapping[str, str]) -> Path:
    """Where files for the user go. The next advice on the same data replaces them, so they do not pile up."""
    session = current()
    source = Path(data).resolve() if _is_path(data) else " ".join(sources.values())
    stem = Path(data).name.partition(".")[0] if _is_path(data) else "rows"
    digest = hashlib.sha256(repr((source, target)).encode()).hexdigest()[:6]
    return _shown(session.workspace.root / "advice" / f"{file_name(session.name or stem)[:30]}-{digest}")


def command_of(flow: Callable[..., Any], options: Mapping[str, Any], folder: Path) -> "advice.Command":
    """The options that differ from the flow's defaults, as typed. Rows in memory are written to a file."""
    defaults, typed = inspect.signature(flow).parameters, dict[str, Any]()
    for key, value in options.items():
        if key in _FILES and not (value is None or isinstance(value, int | float) or _is_path(value)):
            folder.mkdir(parents=True, exist_ok=True)
            rows, value = datasets.open_table(value, options.get("read")).read(), folder / f"{key}.parquet"
            datasets.write_table(rows, value)
        if key in _FILES and _is_path(value) and (key == "data" or Path(value).exists()):
            typed[key] = str(_shown(Path(value).expanduser()))
        elif key == "read":
            given, usual = (vars(datasets.ReadOptions.parse(one)) for one in (value, None))
            typed[key] = [f"{name}={_word(one)}" for name, one in given.items() if one != usual[name]]
        elif value != defaults[key].default and value not in (None, (), []):
            is_list = key == "drop"
            typed[key] = (
                [str(one) for one in ([value] if isinstance(value, str | int) else value)]
                if is_list
                else _typed(value)
            )
    typed["plugin"] = [str(_shown(file)) for file in registry.loaded_files()]
    return advice.Command(typed.pop("data"), typed)


def champion_options(name: str | None, kind: str, roles: tuple[str, ...]) -> dict[str, Any] | None:
    """The SPECs in these roles and the options of the run that made the champion. None if there is no champion."""
    models = tracking.ModelRegistry(current().run.store)
    if name is None or (number := models.champion(name)) is None:
        return None
    version = models.client.get_model_version(name, str(number))
    if (found := version.tags.get("worthit.kind")) != kind:
        hint = {"recommender": " Use worthit recommender advise.", "table": " Use worthit advise."}.get(
            found, ""
        )
        raise InputError(
            f"{name!r} is a model of kind {found!r}, but one of kind {kind!r} is needed here.{hint}"
        )
    run = models.client.get_run(version.run_id)
    own = run.data.params
    while parent := run.data.tags.get("mlflow.parentRunId"):
        run = models.client.get_run(parent)
    flow = run.data.params
    options: dict[str, Any] = {role: _spec(role, own) for role in roles if role in own}
    options |= {key: value for key, value in flow.items() if key in _DATA_OPTIONS or key.endswith("_column")}
    options |= {key: flow[key] for key in ("items", "top", "liked") if key in flow}
    options |= {key: own[key] for key in ("target", "epochs") if key in own}
    # Rows that were given in memory are recorded as <DataFrame>, and are gone.
    options = {key: value for key, value in options.items() if not (key in _FILES and value.startswith("<"))}
    numbers = {"folds": int, "seed": int, "epochs": int, "top": int, "liked": float}
    options |= {key: number(options[key]) for key, number in numbers.items() if key in options}
    if "read" in flow:
        options["read"] = re.split(r", (?=\w+=)", flow["read"])
    if "drop" in flow:
        options["drop"] = _dropped(flow["drop"], models.load(f"{name}/{number}").features, options)
    return options


def _spec(role: str, params: Mapping[str, str]) -> str:
    name, prefix = params[role], f"{role}."
    given = {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}
    if "." not in name:
        cls: type = registry.lookup(role, name)
        declared = registry.declared_options(cls)
        own = {key: value for key, value in given.items() if key in declared}
        return registry.spec_of(registry.create(role, registry.format_spec(name, own)))
    # A tuple is recorded without its brackets.
    own = {key: f"({value})" if ", " in value and value[0] != "{" else value for key, value in given.items()}
    return registry.format_spec(name, {key: value for key, value in own.items() if key != "version"})


def _dropped(recorded: str, features: "datasets.Features", options: Mapping[str, Any]) -> list[str]:
    """The record is a list with commas between, which a name may hold too, so the model's own columns settle it."""
    used = {*features.inputs, options.get("target"), options.get("weight")}
    return [
        column
        for number, column in enumerate(features.original.columns, 1)
        if column not in used
        and (
            recorded.startswith("<")
            or any(f", {one}, ".casefold() in f", {recorded}, ".casefold() for one in (column, number))
        )
    ]


def _typed(value: Any) -> Any:
    return advice.spec_of(value) if hasattr(value, "__dataclass_fields__") else value


def _word(value: object) -> str:
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _shown(path: Path) -> Path:
    """The run of an experiment file, which has a name and pins the workspace, is not in the user's folder."""
    if current().name and HOME_VARIABLE in os.environ:
        return path.absolute()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
