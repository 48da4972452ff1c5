"""`worthit compare`."""

from typing import Any

import click

from worthit_flows.cli.options import (
    budget_option,
    flow_command,
    name_option,
    search_option,
    seeds_option,
    table_options,
    training_options,
)


@click.command("compare")
@table_options(sweep=True)
@training_options
@seeds_option
@budget_option
@search_option
@name_option
@flow_command
def command(**options: Any) -> Any:
    """Train with several optimizers or models, and rank them.

    DATA is a file, a glob or a folder. A SPEC is name:option=value:option=value; see `worthit plugins list`.
    """
    from worthit_flows import compare

    return compare(**options)
