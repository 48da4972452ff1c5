"""`worthit models`."""

from typing import TYPE_CHECKING

import click

from worthit.reporting import Table
from worthit_flows.cli.options import json_option, plugin_option, using_the_store
from worthit_flows.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from worthit.tracking import Version


@click.group("models", invoke_without_command=True, subcommand_metavar="[COMMAND] [ARGS]...")
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the registered models, or change a champion."""
    if context.invoked_subcommand:
        return
    with using_the_store():
        from worthit import tracking
        from worthit_flows.housekeeping import open_runs

        store = open_runs()
        models = tracking.ModelRegistry(store).models() if store else []
    if as_json:
        print_json({"models": models})
    elif models:
        rows = [
            [one.name, one.kind, one.champion, one.latest, f"{one.updated.astimezone():%Y-%m-%d %H:%M}"]
            for one in models
        ]
        print_table(Table(["name", "kind", "champion", "latest version", "changed"], rows))
    else:
        say("No models yet. To register one, give train or compare a --name.")


@command.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """List a model's versions, each with why it did or did not become champion."""
    with using_the_store():
        from worthit import tracking

        versions = tracking.open_registry(name).versions(name)
    if as_json:
        print_json({"versions": versions})
    else:
        print_table(_table(versions))


@command.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1))
@plugin_option
@json_option
def promote(name: str, version: int, as_json: bool) -> None:
    """Make a version the champion."""
    with using_the_store():
        from worthit import tracking

        tracking.open_registry(name).promote(name, version)
    _print_champion(name, version, as_json)


@command.command()
@click.argument("name")
@plugin_option
@json_option
def rollback(name: str, as_json: bool) -> None:
    """Go back to the champion before this one."""
    with using_the_store():
        from worthit import tracking

        version = tracking.open_registry(name).rollback(name)
    _print_champion(name, version, as_json)


def _print_champion(name: str, version: int, as_json: bool) -> None:
    if as_json:
        print_json({"name": name, "champion": version})
    else:
        say(f"{name} version {version} is the champion.")


def _table(versions: "list[Version]") -> Table:
    rows = [
        [
            one.version,
            "champion" if one.champion else "",
            f"{one.created.astimezone():%Y-%m-%d %H:%M}",
            one.run_id[:8],
            one.note,
        ]
        for one in versions
    ]
    best = next((index for index, one in enumerate(versions) if one.champion), None)
    return Table(["version", "", "made", "run", "when it was registered"], rows, best)
