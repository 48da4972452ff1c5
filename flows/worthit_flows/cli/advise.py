"""`worthit advise`."""

from typing import Any

import click

from worthit_flows.cli.options import flow_command, stacked, table_options, training_options

advice_options = stacked(
    click.option("--budget", metavar="TIME", help="How long it may take, such as 15s or 2m. [default: 30s]"),
    click.option("--cost-per-example", type=float, metavar="COST", help="The price of one more row."),
    click.option(
        "--point-worth",
        type=float,
        metavar="WORTH",
        help="What 1% of gain is worth, or 0.01 of a score from 0 to 1. With a price, it says how many to buy.",
    ),
)


def without(*names: str, **helps: str) -> Any:
    """Takes options that advice has no use for off a command, and gives others a help of their own."""

    def trim(command: click.Command) -> click.Command:
        # Of two options with one name, the later stands.
        command.params = list({one.name: one for one in command.params if one.name not in names}.values())
        for one in command.params:
            if isinstance(one, click.Option) and one.name in helps:
                one.help, one.required = helps[one.name], False
        return command

    return trim


NAME_HELP = "Take the model and options of this champion. With no such model, it only names the run."


@without(
    "executor", "refit", target="What to predict: a name, or a number from 1. By default the champion's."
)
@click.command("advise")
@table_options()
@training_options
@advice_options
@click.option("--cost-per-label", type=float, metavar="COST", help="The price of having one label checked.")
@click.option(
    "--sample",
    type=int,
    metavar="ROWS",
    help="Of a larger file, read a fair sample this large. [default: 100000]",
)
@click.option(
    "--pipeline", metavar="SPEC", help="Advise on this pipeline's stages, with DATA as its examples."
)
@click.option("--name", metavar="NAME", help=NAME_HELP)
@flow_command
def command(**options: Any) -> Any:
    """Learn what is worth doing next, ranked by what it would gain.

    Tries or forecasts a better model, tuning, longer training, more rows, fresher rows, filling a gap and fixing
    labels, all on the same folds of DATA.
    """
    from worthit_flows import advise

    return advise(**options)
