"""`worthit sweep`."""

from typing import Any

import click

from worthit_flows.cli.options import budget_option, flow_command, search_option, seed_option, seeds_option


@click.command("sweep")
@click.argument("experiment", nargs=-1, required=True, metavar="SPEC...")
@click.option("--metric", metavar="NAME", help="The logged number that ranks. By default validation_loss.")
@click.option(
    "--maximize/--minimize",
    default=None,
    help="Whether the highest or the lowest ranks first. By default the metric's name tells.",
)
@seeds_option
@seed_option
@budget_option
@search_option
@click.option("--timeout", metavar="TIME", help="End a trial that takes longer, and record it as failed.")
@click.option("--executor", metavar="SPEC", help="With dask, trials run side by side on its workers.")
@click.option("--name", metavar="NAME", help="The name of the experiment in MLflow.")
@flow_command
def command(**options: Any) -> Any:
    """Run your own experiments, and rank them.

    A SPEC names a function that has @worthit.experiment, and sets its options: bowl:x=1,3 tries two values, and
    bowl:x=-10..10 searches a range. Give its file with --plugin.
    """
    from worthit_flows import sweep

    return sweep(**options)
