"""What an experiment refers to: its plugins, its SPECs, its input files and its schedule."""

from typing import Any

import click

from worthit import data, registry, tables
from worthit.errors import InputError
from worthit_flows.experiment_files.file import ExperimentFile
from worthit_flows.experiment_files.keys import is_input, parameters_of, placeholder
from worthit_flows.experiment_files.values import at, wrong

_WRITTEN = ("output", "renders")
# Any other option that takes a SPEC is called as its kind of plugin is.
_KINDS = {"split": "splitter", "search": "searcher"}


def check_plugins(experiment: ExperimentFile) -> None:
    """Loads the experiment's plugin files, and builds each of its SPECs."""
    parameters = parameters_of(experiment.flow)
    with experiment.in_its_folder(), at(experiment.path):
        with at("plugin"):
            for file in experiment.plugins:
                registry.load_file(file)
        for key, value in experiment.options.items():
            with at(key):
                if key == "read":
                    data.ReadOptions.parse(value)
                elif placeholder(parameters[key]) == "SPEC":
                    _check_specs(_KINDS.get(key, key), value)


def check_inputs(experiment: ExperimentFile) -> None:
    """Checks that the files which the flow reads are there."""
    parameters = parameters_of(experiment.flow)
    with experiment.in_its_folder(), at(experiment.path):
        for key, value in experiment.options.items():
            with at(key):
                if _names_input(key, parameters[key], value):
                    data.find_files(value)


def check_schedule(experiment: ExperimentFile) -> None:
    """Asks Prefect, which is slow to import, whether it takes the schedule."""
    with at(experiment.path), at("schedule.cron"):
        if experiment.schedule.cron:
            experiment.schedule.for_prefect()


def _check_specs(kind: str, specs: str | tuple[str, ...]) -> None:
    if kind == "model":
        # A model may also be an estimator's import path.
        count = len(tables.models_of(specs))
    else:
        count = 0 if (kind, specs) == ("distortion", ("none",)) else len(registry.expand(kind, specs))
    if isinstance(specs, str) and count > 1:
        raise InputError(f"{specs!r} is a sweep of {count}, but this flow takes one; compare runs sweeps.")


def _names_input(key: str, parameter: click.Parameter, value: Any) -> bool:
    if isinstance(parameter, click.Argument):
        return is_input(parameter) and value != "-"
    if not (parameter.metavar or "").startswith("FRACTION|"):
        return parameter.metavar in ("FILE", "DIR") and key not in _WRITTEN
    try:
        return data.validation_fraction(value) is None
    except InputError:
        raise wrong("a fraction from 0 to below 1, or a file", float(value)) from None
