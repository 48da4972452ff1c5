"""`worthit ui`."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import asdict

import click

from worthit import tracking, workspace
from worthit.errors import InputError, WorthitError
from worthit.storage import write_text
from worthit_flows.cli.options import json_option, stopping_on_sigterm, using_the_store
from worthit_flows.cli.output import print_json, say
from worthit_flows.runtime import served_at
from worthit_flows.runtime.ui_process import start_ui
from worthit_flows.ui.ui_server import front_page_at


@click.command("ui")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"On 127.0.0.1. By default {tracking.USUAL_UI_PORT}, or else any that is free.",
)
@click.option("--name", metavar="NAME", help="Link to the latest run of this name.")
@json_option
def command(port: int | None, name: str | None, as_json: bool) -> None:
    """Start the front page and MLflow's UI, and print links to the latest comparison."""
    served = served_at(workspace.current()) if port is None else None
    if running := tracking.configured_ui() or (served and served.mlflow):
        _print_link(running, name, as_json)
        return
    try:
        server = start_ui(workspace.current().create(), tracking.USUAL_UI_PORT if port is None else port)
    except InputError:
        if port is not None:
            raise
        server = start_ui(workspace.current().create())
    with server, contextlib.suppress(KeyboardInterrupt, SystemExit), stopping_on_sigterm():
        _print_link(server.url, name, as_json, lambda: server.wait("/health"))
        say("Press Ctrl-C to stop.", err=True)
        # On Windows, Ctrl-C ends a sleep, but no wait for a process.
        while server.process.poll() is None:
            time.sleep(0.5)
        raise WorthitError(f"MLflow's UI stopped. {server.last_words()}")


def _print_link(
    server_url: str, name: str | None, as_json: bool, wait: Callable[[], None] = lambda: None
) -> None:
    with using_the_store():
        from worthit_flows.housekeeping import open_runs

        store = open_runs() or tracking.open_store()
        links = tracking.latest_links(store, server_url, name)
        front_page = (
            _written_front_page(store, server_url) if tracking.configured_ui() else front_page_at(server_url)
        )
    wait()
    if as_json:
        print_json({"url": server_url, **asdict(links), "front_page": front_page})
        return
    say(links.link)
    others = {"As a table": links.table, "Learning curves": links.learning_curves, "Front page": front_page}
    for title, link in others.items():
        if link:
            say(f"{title}: {link}", err=True)


def _written_front_page(store: "tracking.Store", server_url: str) -> str:
    """A team's server cannot show it, so it is a file."""
    from worthit_flows.ui.front_page import front_page

    file = store.workspace.create().root / "front-page.html"
    write_text(file, front_page(store, server_url, "reports/{}.html"))
    return file.as_uri()
