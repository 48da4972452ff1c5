"""`worthit train`."""

from typing import Any

import click

from worthit_flows.cli.options import (
    budget_option,
    flow_command,
    name_option,
    search_option,
    table_options,
    training_options,
)


@click.command("train")
@table_options()
@training_options
@budget_option
@search_option
@name_option
@flow_command
def command(**options: Any) -> Any:
    """Train one model on a table, and say whether it converged.

    DATA is a file, a glob or a folder. A SPEC is name:option=value:option=value; see `worthit plugins list`.
    """
    from worthit_flows import train

    return train(**options)
