"""Checks the files to serve, before any server starts."""

from collections.abc import Iterable
from pathlib import Path

from worthit import registry
from worthit.errors import InputError
from worthit_flows.experiment_files import (
    ExperimentFile,
    check_inputs,
    check_plugins,
    check_schedule,
    read_experiment,
)
from worthit_flows.scheduling.log import log

# Prefect refuses these in a deployment's name, beside those that no model's name has.
_NOT_IN_NAMES = "&<>"


def read_experiments(paths: Iterable[str]) -> list[ExperimentFile]:
    """The experiments in these files, and in the `.toml` files of these folders."""
    files = {
        file.resolve(): file
        for path in map(Path, paths)
        for file in (sorted(path.glob("[!.]*.toml")) if path.is_dir() else [path])
    }
    found: dict[str, ExperimentFile] = {}
    for file in files.values():
        experiment = read_experiment(file)
        if rival := found.get(experiment.title):
            raise InputError(f"{file}: name: {rival.path} has the same flow and name. Rename one.")
        _check(experiment)
        found[experiment.title] = experiment
    return list(found.values())


def _check(experiment: ExperimentFile) -> None:
    if set(experiment.name) & set(_NOT_IN_NAMES):
        raise InputError(
            f"{experiment.path}: name: Prefect allows none of {_NOT_IN_NAMES} in a deployment's name."
        )
    if experiment.options.get("follow"):
        raise InputError(
            f"{experiment.path}: follow: such a run never ends. Give it a short interval instead."
        )
    if experiment.options.get("stream") == "-":
        raise InputError(f"{experiment.path}: stream: a scheduled run has no standard input. Name a file.")
    check_schedule(experiment)
    # Each run sees only its own file's plugins.
    registry.reset()
    check_plugins(experiment)
    try:
        check_inputs(experiment)
    except InputError as error:
        # The data may come later, and its absence must not keep the other experiments from being served.
        log(f"{error} Its runs fail until that is mended.")
