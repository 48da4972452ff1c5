"""`worthit run`."""

import click

from worthit_flows import experiment_files
from worthit_flows.cli.options import json_option, plugin_option, running_flows
from worthit_flows.cli.output import print_json, print_result, say


@click.command("run")
@click.argument("file", metavar="EXPERIMENT.toml")
@click.option("--force", is_flag=True, help="Run even if data, options and plugin code are unchanged.")
@click.option("--check", is_flag=True, help="Only check the file, its plugins and that its inputs exist.")
@plugin_option
@json_option
def command(file: str, force: bool, check: bool, as_json: bool) -> None:
    """Run the flow that an experiment file describes.

    The file holds `flow`, `name` and the options of that flow's command; see docs/experiments.md.
    """
    if check:
        _check(file, as_json)
        return
    # A faulty file must leave no workspace behind.
    with running_flows(start_server=False):
        result = experiment_files.run_experiment(file, force=force)
    if as_json:
        print_json({"unchanged": False, **result.to_json()})
    else:
        print_result(result)


def _check(file: str, as_json: bool) -> None:
    experiment = experiment_files.read_experiment(file)
    experiment_files.check_plugins(experiment)
    experiment_files.check_inputs(experiment)
    experiment_files.check_schedule(experiment)
    if as_json:
        print_json(experiment)
    else:
        say(f"{file} is valid: {experiment.title}, {experiment.schedule}.")
