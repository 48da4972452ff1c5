"""`worthit ui`."""

import contextlib
from collections.abc import Callable

import click

from worthit import tracking, workspace
from worthit.errors import InputError, WorthitError
from worthit_flows.cli.options import json_option, stopping_on_sigterm, using_the_store
from worthit_flows.cli.output import print_json, say
from worthit_flows.runtime import served_at


@click.command("ui")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"On 127.0.0.1. By default {tracking.USUAL_UI_PORT}, or else any that is free.",
)
@click.option("--name", metavar="NAME", help="Link to the latest run of this name.")
@json_option
def command(port: int | None, name: str | None, as_json: bool) -> None:
    """Start MLflow's UI, and print links to the latest comparison's curves and table."""
    served = served_at(workspace.current()) if port is None else None
    if running := tracking.configured_ui() or (served and served.mlflow):
        _print_link(running, name, as_json)
        return
    try:
        server = tracking.start_ui(
            workspace.current().create(), tracking.USUAL_UI_PORT if port is None else port
        )
    except InputError:
        if port is not None:
            raise
        server = tracking.start_ui(workspace.current().create())
    with server, contextlib.suppress(KeyboardInterrupt, SystemExit), stopping_on_sigterm():
        _print_link(server.url, name, as_json, lambda: server.wait("/health"))
        say("Press Ctrl-C to stop.", err=True)
        server.process.wait()
        raise WorthitError(f"MLflow's UI stopped. {server.last_words()}")


def _print_link(
    server_url: str, name: str | None, as_json: bool, wait: Callable[[], None] = lambda: None
) -> None:
    with using_the_store():
        from worthit_flows.housekeeping import open_runs

        links = tracking.latest_links(open_runs() or tracking.open_store(), server_url, name)
    wait()
    if as_json:
        print_json({"url": server_url, "link": links.link, "table": links.table})
        return
    say(links.link)
    if links.table:
        say(f"As a table: {links.table}", err=True)
