"""`worthit evaluate`."""

from typing import Any

import click

from worthit_flows.cli.options import flow_command, read_option


@click.command("evaluate")
@click.argument("model", metavar="NAME")
@click.argument("data")
@click.option("--metric", metavar="SPEC", help="By default the one in which the model made its promise.")
@read_option
@flow_command
def command(**options: Any) -> Any:
    """Score a registered model on newly labelled rows, beside what it promised.

    NAME is its champion; NAME/3 is version 3. Rows that the model has learned from are left out.
    """
    from worthit_flows import evaluate

    return evaluate(**options)
