"""`worthit recommender`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from worthit import recommending
from worthit.workspace import quick_imports
from worthit_flows.cli.advise import NAME_HELP, advice_options, without
from worthit_flows.cli.learning_curve import question_options
from worthit_flows.cli.options import (
    Decorator,
    budget_option,
    executor_option,
    flow_command,
    json_option,
    name_option,
    plugin_option,
    read_option,
    search_option,
    seed_option,
    stacked,
)
from worthit_flows.cli.output import print_findings, print_json, say


def ratings_options(*, sweep: bool = False, held_out: float = 0.1) -> Decorator:
    repeats = " Repeatable, and commas sweep." if sweep else ""
    columns = [
        click.option(
            f"--{role}-column", metavar="COLUMN", help=f"A name, a number from 1{none}. Found by default."
        )
        for role, none in {"user": "", "item": "", "rating": ", or none", "time": ", or none"}.items()
    ]
    return stacked(
        click.argument("data", metavar="RATINGS"),
        click.option(
            "--items", metavar="FILE", help="The items' titles, and features such as genres and year."
        ),
        click.option("--recommender", multiple=sweep, metavar="SPEC", help=f"Such as als:rank=8.{repeats}"),
        click.option("--optimizer", multiple=sweep, metavar="SPEC", help=f"What trains `joint`.{repeats}"),
        click.option(
            "--epochs", type=click.IntRange(1), help="Passes over the ratings. By default each one's own."
        ),
        click.option(
            "--validation", metavar="FRACTION|FILE", help=f"The ratings to hold out. [default: {held_out}]"
        ),
        click.option(
            "--split",
            metavar="SPEC",
            help="How ratings are held out: time or random. By default, by time if there are times.",
        ),
        *columns,
        read_option,
        seed_option,
        name_option,
    )


scoring_options = stacked(
    click.option(
        "--metric",
        metavar="SPEC",
        help="Such as rmse, mae, ndcg, ndcg-repeats or recall. By default RMSE, and for a log NDCG.",
    ),
    click.option(
        "--top", type=int, metavar="N", help="The length of the lists that are scored. [default: 10]"
    ),
    click.option(
        "--liked",
        type=float,
        metavar="RATING",
        help="The lowest relevant rating. By default, above the mean.",
    ),
    click.option(
        "--refit/--no-refit",
        default=None,
        help="Whether the kept model also learns from the held-out ratings. By default it does.",
    ),
    budget_option,
    search_option,
    executor_option,
)
listing_options = stacked(
    click.option(
        "-n", "n", type=click.IntRange(1), default=10, show_default=True, help="Items in each list."
    ),
    click.option(
        "--output", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file. By default, CSV is printed."
    ),
    plugin_option,
    json_option,
)


@click.group("recommender")
def command() -> None:
    """Learn from ratings, views or purchases, and recommend."""


@command.command()
@ratings_options()
@scoring_options
@flow_command
def fit(**options: Any) -> Any:
    """Train a recommender on all of RATINGS.

    It is first scored on held-out ratings, beside the baselines.
    """
    from worthit_flows import recommender_fit

    return recommender_fit(**options)


@command.command()
@ratings_options(sweep=True)
@scoring_options
@flow_command
def compare(**options: Any) -> Any:
    """Rank recommenders on the same held-out ratings."""
    from worthit_flows import recommender_compare

    return recommender_compare(**options)


@without("executor", "refit", "search", name=NAME_HELP)
@command.command()
@ratings_options()
@scoring_options
@advice_options
@flow_command
def advise(**options: Any) -> Any:
    """Learn what is worth doing next, ranked by what it would gain."""
    from worthit_flows import recommender_advise

    return recommender_advise(**options)


@command.command("learning-curve")
@ratings_options(held_out=0.2)
@question_options
@flow_command
def learning_curve(**options: Any) -> Any:
    """Learn whether more ratings are worth it."""
    from worthit_flows import recommender_learning_curve

    return recommender_learning_curve(**options)


@command.command()
@click.argument("name")
@click.option("--user", multiple=True, metavar="ID", help="Whose list. Repeatable.")
@click.option("--all", "everyone", is_flag=True, help="A list for every user.")
@click.option(
    "--by",
    type=click.Choice(recommending.RANKINGS),
    help="By default, what the user is likely to pick and like. `unrated` lists items that nobody has rated.",
)
@click.option("--repeats", is_flag=True, help="Also list items that the user has had before.")
@click.option("--exclude", metavar="FILE", help="Items to leave out, such as those out of stock.")
@click.option("--only", metavar="FILE", help="The only items to list.")
@click.option(
    "--ratings", metavar="FILE", help="Further ratings to fold in first. Alone, it lists for their users."
)
@click.option(
    "--rated", multiple=True, metavar="ITEM=RATING", help="A rating by --user to fold in first. Repeatable."
)
@read_option
@listing_options
def top(name: str, output: str | None, as_json: bool, **options: Any) -> None:
    """List the best items for users, with the registered model NAME."""
    from worthit_flows.recommenders import listing

    listing.require_users(*(options[key] for key in ("user", "everyone", "ratings", "rated")))
    with _loaded(name) as model:
        lists, findings = listing.top_lists(model, **options)
        print_findings(findings, err=True)
        _write(lists, output, as_json)


@command.command()
@click.argument("name")
@click.option("--item", required=True, metavar="ID", help="The item to find neighbours of.")
@listing_options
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
