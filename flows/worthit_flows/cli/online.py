from typing import Any

import click

from worthit_flows.cli.options import flow_command, read_option


@click.command("online")
@click.argument("stream")
@click.option(
    "--target", required=True, metavar="COLUMN", help="What to predict: a name, or a number from 1."
)
@click.option("--name", required=True, metavar="NAME", help="The model to start or to go on with.")
@click.option("--optimizer", metavar="SPEC", help="Any update rule. By default, online.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable.")
@click.option(
    "--cross", multiple=True, metavar="A*B", help="Learn each pair of two columns' values. Repeatable."
)
@click.option(
    "--task", type=click.Choice(["regression", "classification"]), help="By default the labels decide."
)
@click.option("--bits", type=int, help="The model has 2^BITS weights. By default, 20.")
@click.option("--follow", is_flag=True, help="Keep watching for new events until Ctrl-C.")
@click.option(
    "--finished", is_flag=True, help="Nothing more will be written: take a last line that has no ending."
)
@click.option("--learner", metavar="SPEC", help="The model's algorithm. By default, linear.")
@click.option("--event-id", metavar="COLUMN", help="Join labels that arrive later by this column.")
@click.option(
    "--wait", metavar="WINDOW", help="How long an event waits for its label: 30m, 2d, or a number of events."
)
@click.option("--event-time", metavar="COLUMN", help="Measure the window by this column, not by the clock.")
@click.option("--labels", metavar="STREAM", help="A file, folder or glob of late labels.")
@read_option
@flow_command
def command(**options: Any) -> Any:
    """Learn each new event of a file, folder, glob or standard input (-), once."""
    from worthit_flows import online

    return online(**options)
