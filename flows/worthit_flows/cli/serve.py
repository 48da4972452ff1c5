"""`worthit serve`."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from worthit import workspace
from worthit.errors import InputError
from worthit.workspace import quick_imports
from worthit_flows import scheduling
from worthit_flows.cli.options import expand_wildcards, json_option, stopping_on_sigterm
from worthit_flows.cli.output import print_json, print_table, say
from worthit_flows.ui.ui_server import front_page_at

_PORT = click.IntRange(0, 65535)


@click.command("serve")
@click.argument("files", nargs=-1, metavar="[EXPERIMENT.toml]...", callback=expand_wildcards)
@click.option("--status", is_flag=True, help="Only show the next runs and last outcomes of a running one.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Where the servers listen. Any other address needs WORTHIT_AUTH=user:password.",
)
@click.option("--prefect-port", type=_PORT, help="By default 4200, or else any that is free.")
@click.option("--mlflow-port", type=_PORT, help="By default 5000, or else any that is free.")
@click.option("--mlflow-ui/--no-mlflow-ui", default=True, help="Runs are recorded without the UI too.")
@click.option(
    "--at-once",
    type=click.IntRange(1),
    default=4,
    show_default=True,
    metavar="N",
    help="How many different experiments may run at once.",
)
@json_option
def command(files: list[str], status: bool, as_json: bool, **settings: Any) -> None:
    """Run experiments on their schedules, with Prefect's and MLflow's UIs, until stopped.

    Each file, or each .toml file of a folder, becomes a Prefect deployment. The workspace's other deployments are
    removed. See docs/scheduling.md.
    """
    if status:
        if files:
            raise InputError("--status shows what is being served now, and takes no files.")
        with quick_imports():
            _print(scheduling.current_overview(workspace.current()), as_json)
        return
    if names := [file for file in files if not (Path(file).suffix or Path(file).exists())]:
        raise InputError(
            f"There is no file or folder {names[0]}. To serve a model, use worthit models serve."
        )
    with contextlib.redirect_stdout(sys.stderr):
        experiments = scheduling.read_experiments(files)
    installation = scheduling.Installation(workspace.current(), experiments, **settings)
    say("Starting. Press Ctrl-C to stop.", err=True)
    with (
        contextlib.suppress(KeyboardInterrupt, SystemExit),
        stopping_on_sigterm(),
        installation.running() as overview,
    ):
        _print(overview, as_json)
        installation.watch()


def _print(overview: "scheduling.Overview", as_json: bool) -> None:
    if as_json:
        print_json(overview)
        return
    say(f"Prefect: {overview.links.prefect}")
    if overview.links.mlflow:
        from worthit import tracking

        say(f"MLflow:  {tracking.front_page(overview.links.mlflow)}")
        if not tracking.configured_ui():
            say(f"Front page: {front_page_at(overview.links.mlflow)}")
    if overview.experiments:
        click.echo()
        print_table(overview.table())
        sys.stdout.flush()
