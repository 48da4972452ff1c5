"""`worthit benchmark`."""

from typing import Any

import click

from worthit_flows.cli.options import flow_command, seed_option


@click.command("benchmark")
@click.argument("suite", required=False)
@click.option("--optimizer", multiple=True, metavar="SPEC", help="Joins the suite's optimizers. Repeatable.")
@click.option("--seeds", type=click.IntRange(1), metavar="N", help="By default the suite's, or 5.")
@click.option(
    "--trials",
    type=click.IntRange(1),
    metavar="N",
    help="Tuning trials for each optimizer and problem. By default the suite's, or 8.",
)
@click.option("--tune/--no-tune", default=None, help="Without tuning, each optimizer runs as it is given.")
@click.option(
    "--by", type=click.Choice(["seconds", "examples"]), help="What the score counts. By default seconds."
)
@click.option("--timeout", metavar="TIME", help="End a run that takes longer, and record it as failed.")
@click.option("--output", metavar="DIR", help="Write the table here, as CSV, Markdown and LaTeX.")
@click.option("--executor", metavar="SPEC", help="With dask, runs go side by side on its workers.")
@seed_option
@click.option("--name", metavar="NAME", help="The name of the experiment in MLflow.")
@flow_command
def command(**options: Any) -> Any:
    """Compare optimizers over several problems and seeds.

    Each is tuned alike, and timed to a target loss. SUITE is a TOML file of optimizers and problems. Without one,
    your --optimizer meets the built-in ones on five generated problems.
    """
    from worthit_flows import benchmark

    return benchmark(**options)
