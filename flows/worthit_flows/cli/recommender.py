"""`worthit recommender`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from worthit.workspace import quick_imports
from worthit_flows import options
from worthit_flows.cli.options import flow_command, json_option, output_option, plugin_option
from worthit_flows.cli.output import print_findings, print_json, say

_FLOWS = {
    "fit": options.RecommenderFitOptions,
    "compare": options.RecommenderCompareOptions,
    "advise": options.RecommenderAdviseOptions,
    "learning-curve": options.RecommenderLearningCurveOptions,
}


@click.group("recommender", commands=[flow_command(kind, name) for name, kind in _FLOWS.items()])
def command() -> None:
    """Learn from ratings, views or purchases, and recommend."""


@command.command(params=options.ListOptions.parameters())
@click.argument("name")
@output_option
@plugin_option
@json_option
def top(name: str, output: str | None, as_json: bool, **given: Any) -> None:
    """List the best items for users, with the registered model NAME."""
    from worthit_flows.recommenders.listing import top_lists

    # A mistake in the options shows before the model is loaded.
    (asked := options.ListOptions(**given)).users()
    with _loaded(name) as model:
        lists, findings = top_lists(model, asked)
        print_findings(findings, err=True)
        _write(lists, output, as_json)


@command.command(params=options.ListOptions.parameters("n"))
@click.argument("name")
@click.option("--item", required=True, metavar="ID", help="The item to find neighbours of.")
@output_option
@plugin_option
@json_option
def similar(name: str, item: str, n: int, output: str | None, as_json: bool) -> None:
    """List the items nearest to one, with the registered model NAME."""
    with _loaded(name) as model:
        _write(model.similar(item, n), output, as_json)


@contextmanager
def _loaded(name: str) -> Iterator[Any]:
    from worthit import tracking
    from worthit_flows.runtime import clear_failures

    with clear_failures():
        with quick_imports():
            model = tracking.load(name, kind="recommender")
        yield model


def _write(frame: Any, output: str | None, as_json: bool) -> None:
    from worthit.data import write_table

    if output or not as_json:
        write_table(frame, output)
    if as_json:
        print_json({"rows": frame.height, "output": output} | ({} if output else {"items": frame.to_dicts()}))
    elif output:
        say(f"Wrote {frame.height:,} rows to {output}.", err=True)
