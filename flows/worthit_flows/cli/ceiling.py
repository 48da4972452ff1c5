"""`worthit ceiling`."""

from typing import Any

import click

from worthit_flows.cli.options import flow_command, seed_option

sample_option = click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Use a random N of the examples, not all."
)


@click.command("ceiling")
@click.argument("data")
@click.option(
    "--pipeline", required=True, metavar="SPEC", help="A pipeline plugin, such as classic or ppocr."
)
@sample_option
@seed_option
@flow_command
def command(**options: Any) -> Any:
    """Find which stage of a pipeline deserves the work.

    Scores the pipeline on the labelled examples in DATA, then again with its first stage replaced by the right
    answers, then its first two, and so on.
    """
    from worthit_flows import ceiling

    return ceiling(**options)
