"""`worthit models`."""

import contextlib
from typing import TYPE_CHECKING, Any

import click

from worthit.reporting import Table
from worthit_flows.cli.options import json_option, plugin_option, stopping_on_sigterm, using_the_store
from worthit_flows.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from worthit.tracking import Located, Version


@click.group("models", invoke_without_command=True, subcommand_metavar="[COMMAND] [ARGS]...")
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the registered models, change a champion, or serve one."""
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


@command.command()
@click.argument("name")
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8000, or else any that is free.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Where the server listens. Any other address needs WORTHIT_AUTH=user:password.",
)
@click.option(
    "--max-request-mb",
    type=click.FloatRange(0.001, 1024),
    default=8,
    show_default=True,
    metavar="MB",
    help="A larger request is refused.",
)
@click.option(
    "--learn-every",
    type=click.FloatRange(0),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="The least time between the versions that an online model makes of its feedback.",
)
@click.option(
    "--wait",
    default="30m",
    show_default=True,
    metavar="WINDOW",
    help="How long an event waits for its label, unless the stream has a window already.",
)
@plugin_option
@json_option
def serve(name: str, as_json: bool, **settings: Any) -> None:
    """Answer over HTTP until stopped: predictions, top-N lists, rankings and feedback.

    NAME is its champion, which is followed; NAME/3 is version 3, and NAME@ALIAS whichever has that alias. See
    docs/serving.md.
    """
    from worthit_flows.runtime import clear_failures
    from worthit_flows.serving import serve_model

    def on_start(url: str, located: "Located") -> None:
        if as_json:
            print_json({"url": url, "model": located.name, "version": located.version})
        else:
            say(url)
        say(f"Serving {located}. Try it at {url}/docs. Press Ctrl-C to stop.", err=True)

    with contextlib.suppress(KeyboardInterrupt, SystemExit), stopping_on_sigterm(), clear_failures():
        serve_model(name, on_start=on_start, **settings)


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
