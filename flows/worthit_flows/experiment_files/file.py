"""Reads an experiment file. This imports no plugin and opens no data."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worthit import tracking, workspace
from worthit.arguments import one_or_many
from worthit.errors import InputError
from worthit.retrying import Retries
from worthit.storage import read_toml
from worthit_flows.experiment_files import keys
from worthit_flows.experiment_files.timing import Schedule, read_schedule, seconds
from worthit_flows.experiment_files.values import at, text, whole_number, with_underscores, wrong

VERSION = 1
_OWN_KEYS = ("version", "flow", "name", "plugin", "retries", "retry_delay", "schedule")


@dataclass(frozen=True)
class ExperimentFile:
    """`options` are the flow's keyword arguments. Their paths, and `plugins`, are relative to the file."""

    path: Path
    flow: str
    name: str
    options: dict[str, Any]
    plugins: tuple[str, ...]
    retries: int
    retry_delay: float
    schedule: Schedule

    @property
    def title(self) -> str:
        """Its identity, which is also the name of its Prefect deployment."""
        return f"{self.flow}/{self.name}"

    @property
    def retrying(self) -> Retries:
        return Retries(self.retries, self.retry_delay)

    @contextlib.contextmanager
    def in_its_folder(self) -> Iterator[None]:
        """Makes every path relative to the file, even one inside a SPEC. The stores stay where they are."""
        pinned = {workspace.HOME_VARIABLE: str(workspace.current().root)}
        scheme, _, database = (tracking.configured_uri() or "").partition(":///")
        if scheme == "sqlite" and not Path(database).anchor:
            pinned["MLFLOW_TRACKING_URI"] = f"{workspace.sqlite_url(Path.cwd())}/{database}"
        with workspace.environment(pinned), contextlib.chdir(self.path.parent):
            yield


def read_experiment(file: str | os.PathLike[str]) -> ExperimentFile:
    """Raises InputError, with the file and the key, for anything that the flow's command would refuse to parse."""
    path = Path(file).expanduser().absolute()
    with at(file):
        content = with_underscores(read_toml(path))
        with at("version"):
            _check_version(content.get("version", VERSION))
        schedule = read_schedule(content["schedule"]) if "schedule" in content else Schedule()
        with at("flow"):
            if "flow" not in content:
                raise InputError(f"is missing. Choose from: {', '.join(keys.flow_names())}.")
            flow = keys.flow_named(text(content["flow"]))
        with at("name"):
            tracking.check_name(name := text(content.get("name", path.stem)))
        with at("plugin"):
            plugins = tuple(map(text, one_or_many(content.get("plugin", []))))
        with at("retries"):
            retries = whole_number(content.get("retries", 2), 0, 10)
        with at("retry_delay"):
            retry_delay = seconds(content.get("retry_delay", 5))
        given = {key: value for key, value in content.items() if key not in _OWN_KEYS}
        if "name" in (parameters := keys.parameters_of(flow)):
            given["name"] = name
        if keys.names_a_model(parameters.get("model")):
            given.setdefault("model", name)
        options = keys.read_options(flow, given, _OWN_KEYS)
    return ExperimentFile(path, flow, name, options, plugins, retries, retry_delay, schedule)


def _check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise wrong(str(VERSION), version)
    if version > VERSION:
        raise InputError(f"is {version}, but this worthit reads up to version {VERSION}. Upgrade worthit.")
