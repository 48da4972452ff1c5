"""`worthit learning-curve`."""

from typing import Any

import click

from worthit_flows.cli.options import flow_command, name_option, stacked, table_options, training_options

question_options = stacked(
    click.option(
        "--forecast",
        multiple=True,
        type=float,
        metavar="ROWS",
        help="Forecast the loss at this many training rows. Repeatable. By default 2, 4 and 10 times today's.",
    ),
    click.option("--wanted-loss", type=float, metavar="LOSS", help="Say how many rows this loss takes."),
    click.option("--cost-per-example", type=float, metavar="COST", help="Put a price on the added rows."),
    click.option(
        "--repeats", type=click.IntRange(1, 100), metavar="N", help="How often each size is trained."
    ),
)


@click.command("learning-curve")
@table_options()
@training_options
@question_options
@click.option(
    "--sample",
    type=int,
    metavar="ROWS",
    help="Of a larger file, read a fair sample this large. [default: 100000]",
)
@name_option
@flow_command
def command(**options: Any) -> Any:
    """Learn whether more data is worth it.

    Trains on growing subsets of DATA, and forecasts the validation loss with more rows.
    """
    from worthit_flows import learning_curve

    return learning_curve(**options)
